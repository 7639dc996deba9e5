"""S³DA-LC+ with one part switched off, on the datasets that are not held out."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from benchmarks.distortions import EXTREME_TARGETS, drift
from benchmarks.suite import HELD_OUT, SEEDS, Case, fit, natural_cases, on_every_core, with_shifts
from s3dalc.learning.methods.s3dalc_plus import S3dalcPlus, rehearsal, vote
from s3dalc.learning.methods.s3dalc_plus.alignment import Alignment
from s3dalc.learning.methods.s3dalc_plus.description import Description
from s3dalc.learning.methods.s3dalc_plus.rehearsal import Rehearsal, weigh
from s3dalc.learning.methods.s3dalc_plus.voters import VOTERS
from s3dalc.learning.registry import resolve
from s3dalc.run.inputs import Inputs

WHOLE = "nothing"
move, describe = Alignment.move, Description.__call__
OF_THE_VOTERS: dict[str, tuple[Any, str, Any]] = {
    "taming": (Description, "tamed", lambda _, rows: rows),
    "second start": (Alignment, "move", lambda self, rows, starts: move(self, rows, starts[:1])),
    "own scaling": (Description, "__call__", lambda *a: describe(*a).chunk(2, 1)[0].repeat(1, 2)),
}
OF_THE_MODEL: dict[str, tuple[Any, str, Any]] = {
    WHOLE: (S3dalcPlus, "title", S3dalcPlus.title),
    "the target's scale": (S3dalcPlus, "standardise_as_the_target", lambda _: None),
    "widening": (S3dalcPlus, "falls_short", lambda *_: False),
}


def opinions_of(inputs: Inputs) -> tuple[list[Rehearsal], Tensor]:
    task = inputs.task
    model = inputs.new_model(resolve({}).sized([1], 1, task.classes, inputs.width))
    with patch.object(vote, "weigh", wraps=weigh) as called, torch.no_grad():
        vote.hold_vote(model, task, torch.empty(len(task.target), task.classes))
    return called.call_args.args


def score_votes(inputs: Inputs) -> dict[str, float]:
    def score(rehearsals: list[Rehearsal], opinions: Tensor) -> float:
        p = torch.tensordot(weigh(rehearsals, opinions)[1], opinions, 1)
        return 100 * np.mean(p.argmax(1).numpy() == inputs.target.labels)

    rehearsals, opinions = opinions_of(inputs)
    scores = {WHOLE: score(rehearsals, opinions), "rehearsals": score([], opinions)}
    with patch.object(rehearsal, "LIKENESS", np.inf):
        scores["likeness"] = score(rehearsals, opinions)
    for number, voter in enumerate(VOTERS):
        others = torch.arange(len(VOTERS)) != number
        silenced = [r._replace(accuracies=(r.accuracies + 99) * others - 99) for r in rehearsals]
        scores[voter] = score(silenced, opinions)
    for part, change in OF_THE_VOTERS.items():
        with patch.object(*change):
            scores[part] = score(*opinions_of(inputs))
    return scores


def score_models(inputs: Inputs, seed: int) -> dict[str, float]:
    scores = {}
    for part, change in OF_THE_MODEL.items():
        with patch.object(*change):
            scores[part] = fit(inputs, seed=seed)["accuracy"]
    return scores


def score_target(case: Case) -> list[dict[str, Any]]:
    """On the natural target, the vote does not depend on the seed."""
    natural = case.inputs()
    rows = [("vote", "natural", score_votes(natural))]
    for seed in SEEDS:
        rng = np.random.default_rng([seed, case.target])
        extreme = list(EXTREME_TARGETS.values())[(seed + case.target) % len(EXTREME_TARGETS)]
        rows += [("vote", "shifted", score_votes(c.inputs())) for c in with_shifts(case, seed)[1:]]
        rows.append(("vote", "extreme", score_votes(extreme(natural, rng))))
        rows.append(("model", "natural", score_models(natural, seed)))
        if natural.backbone.spec is None:
            drifted = drift(natural, rng)
            rows.append(("vote", "drifted", score_votes(drifted)))
            rows.append(("model", "drifted", score_models(drifted, seed)))
    return [
        {"dataset": case.dataset, "of": of, "kind": kind, "without": part, "accuracy": accuracy}
        for of, kind, scores in rows
        for part, accuracy in scores.items()
    ]


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    cases = [case for case in natural_cases(scratch, options) if case.dataset not in HELD_OUT]
    runs = pd.DataFrame([row for rows in on_every_core(score_target, cases) for row in rows])
    for of, part in runs.groupby("of", sort=False):
        by_dataset = part.groupby(["without", "kind", "dataset"], sort=False).accuracy.mean()
        table = by_dataset.groupby(["without", "kind"], sort=False).mean().unstack(sort=False)
        changes = (table - table.loc[WHOLE]).drop(WHOLE).round(2).to_string()
        yield f"the {of} scores {table.loc[WHOLE].round(1).to_dict()}, and changes by\n{changes}"
