"""The ablation of S³DA-LC+: the accuracy of its teacher's labels with one part switched off."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.suite import Labelled, suite, tasks
from s3dalc import S3DALC
from s3dalc.data.rows import content_ranks
from s3dalc.learning.methods import s3dalc_plus
from s3dalc.learning.methods.s3dalc_plus import neighbours, teacher
from s3dalc.study.plan import SHIFTS
from s3dalc.study.shifts import shifted_rows

SEED = 0
left_out_cosines = teacher.left_out_cosines
WITHOUT: dict[str, tuple[Any, str, Any]] = {
    "nothing": (teacher, "ITERATIONS", teacher.ITERATIONS),
    "head start": (teacher, "HEAD_START", 0),
    "anchors": (teacher, "ANCHOR_ROWS", 1e-3),
    "slope": (teacher, "SLOPE_PRIOR", 1e6),
    "whitening": (teacher, "whitening", lambda on_target, _: torch.eye(len(on_target))),
    "target in whitening": (teacher, "TARGET_SCATTER", 0),
    "leaving out": (teacher, "left_out_cosines", lambda x, m, p: left_out_cosines(x, m, 0 * p)),
    "estimated shares": (teacher, "SHARE_VOTE", 0),
    "graph": (neighbours, "HOPS", 0),
    "undoing splits": (teacher, "split_rows", lambda q, *_: torch.zeros(len(q), dtype=torch.bool)),
}


def teacher_inputs(sources: list[Labelled], target: np.ndarray) -> Any:
    with patch.object(s3dalc_plus, "teach", wraps=teacher.teach) as called:
        S3DALC(seed=SEED, adapt_steps=1).fit(sources, target)
    return called.call_args.args


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    scores = defaultdict(list)
    for _, domains in suite(options):
        for sources, (x, y) in tasks(domains):
            order = content_ranks(torch.from_numpy(x), []).argsort(kind="stable")
            for rows in [order, *(order[shifted_rows(y[order], s, SEED)] for s in SHIFTS)]:
                inputs = teacher_inputs(sources, x[rows])
                guesses = {"the teacher": inputs[2]}
                for part, change in WITHOUT.items():
                    with patch.object(*change):
                        guesses[part] = teacher.teach(*inputs)
                for part, p in guesses.items():
                    scores[part].append(100 * np.mean(p.argmax(1).numpy() == y[rows]))
    for part, values in scores.items():
        natural, tail, half = np.reshape(values, (-1, 3)).mean(0)
        worst = np.subtract(values, scores["the teacher"]).min()
        yield (
            f"without {part}: natural {natural:.1f}, long tail {tail:.1f}, "
            f"half absent {half:.1f}, worst change {worst:+.1f}"
        )
