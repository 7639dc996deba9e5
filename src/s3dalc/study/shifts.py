"""Make a target whose class shares differ from the sources'. Training sees only which rows stay."""

import numpy as np

TAIL_RATIO = 10


def shifted_rows(labels: np.ndarray, shift: str, seed: int) -> np.ndarray:
    """Classes go in a seeded random order; each keeps a share of its rows."""
    rng = np.random.default_rng([seed, len(labels)])
    classes = rng.permutation(np.unique(labels))
    if shift == "long_tail":
        shares = np.geomspace(1, 1 / TAIL_RATIO, len(classes))
    else:
        shares = (np.arange(len(classes)) < len(classes) / 2).astype(float)
    kept = []
    for label, share in zip(classes, shares, strict=True):
        rows = rng.permutation(np.flatnonzero(labels == label))
        kept.append(rows[: max(round(share * len(rows)), int(share > 0))])
    return np.sort(np.concatenate(kept))
