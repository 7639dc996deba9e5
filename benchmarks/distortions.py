"""Harder versions of a task than the study's own shifts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from s3dalc.backbones.backbone import Encoded
from s3dalc.data.rows import in_given_order
from s3dalc.run.inputs import Inputs

Distortion = Callable[[Inputs, np.random.Generator], Inputs]
Kept = Callable[[np.ndarray], np.ndarray]  # a class's share, from its place in a random order


def _tail(place: np.ndarray) -> np.ndarray:
    return 0.01 ** (place / place.max())


def _thinned(domain: Encoded, kept: Kept, rng: np.random.Generator) -> Encoded:
    rows = []
    classes = rng.permutation(np.unique(domain.labels))
    for label, share in zip(classes, kept(np.arange(len(classes))), strict=True):
        members = rng.permutation(np.flatnonzero(domain.labels == label))
        rows.append(members[: int(np.ceil(share * len(members)))])
    return domain.keep(np.sort(np.concatenate(rows)))


def _of_target(kept: Kept) -> Distortion:
    return lambda inputs, rng: replace(inputs, target=_thinned(inputs.target, kept, rng))


def tails_in_sources(inputs: Inputs, rng: np.random.Generator) -> Inputs:
    return replace(inputs, sources=[_thinned(source, _tail, rng) for source in inputs.sources])


def one_tiny_source(inputs: Inputs, rng: np.random.Generator) -> Inputs:
    *large, small = sorted(inputs.sources, key=lambda source: -len(source.rows))
    rows = rng.permutation(len(small.rows))[: max(2, len(large[0].rows) // 100)]
    return replace(inputs, sources=[*large, small.keep(np.sort(rows))])


def without_a_quarter(inputs: Inputs, rng: np.random.Generator) -> Inputs:
    """The sources lose a quarter of the classes, whose rows in the target become strangers."""
    old = inputs.classes
    kept = [old[number] for number in np.sort(rng.permutation(len(old))[round(len(old) / 4) :])]
    *sources, target = (domain.renumbered(old, kept) for domain in (*inputs.sources, inputs.target))
    sources = [source.keep(np.flatnonzero(source.labels >= 0)) for source in sources]
    return replace(inputs, sources=sources, target=target, classes=kept)


def drift(inputs: Inputs, rng: np.random.Generator) -> Inputs:
    """Each domain gets its own gain and offset in every column, as instruments do."""

    def drifted(domain: Encoded) -> Encoded:
        x = torch.cat(list(domain.rows.chunks()))
        gain, offset = torch.from_numpy(rng.standard_normal((2, x.shape[1]), np.float32))
        return replace(domain, rows=in_given_order(x * (0.4 * gain).exp() + offset * x.std(0)))

    return replace(
        inputs, sources=list(map(drifted, inputs.sources)), target=drifted(inputs.target)
    )


EXTREME_TARGETS = {
    "one class": _of_target(lambda place: place == 0),
    "two classes": _of_target(lambda place: place < 2),
    "one dominant class": _of_target(lambda place: np.where(place == 0, 1, 0.1)),
    "a 100:1 tail": _of_target(_tail),
}
UNEVEN_SOURCES = {"sources with 100:1 tails": tails_in_sources, "sizes of 100:1": one_tiny_source}
