"""S³DA-LC+ with one part switched off, on the datasets that are not held out."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.distortions import EXTREME_TARGETS, drift, tails_in_sources
from benchmarks.suite import (
    HELD_OUT,
    SEEDS,
    Case,
    adapt,
    natural_cases,
    on_every_core,
    warm_up,
    with_shifts,
)
from s3dalc.learning.methods.s3dalc_plus import S3dalcPlus
from s3dalc.learning.model import Model
from s3dalc.learning.view import View
from s3dalc.learning.voting import kernel, rehearsal, survey
from s3dalc.learning.voting.description import Description, Together
from s3dalc.learning.voting.rehearsal import Rehearsal, Weighing, weigh
from s3dalc.learning.voting.voters import VOTERS
from s3dalc.run.inputs import Inputs

WHOLE = "nothing"
describe = Description.__call__
Changes = dict[str, tuple[Any, str, Any]]  # arguments to `patch.object`
OF_THE_WEIGHING: Changes = {
    "likeness": (rehearsal, "LIKENESS", np.inf),
    "distrust of the warm-up": (rehearsal, "DISTRUST", 0),
}
OF_THE_VOTERS: Changes = {
    "taming": (Together, "tamed", lambda _, rows: rows),
    "own scaling": (Description, "__call__", lambda *a: describe(*a).chunk(2, 1)[0].repeat(1, 2)),
    "louder rare classes": (kernel, "BALANCE", 0),
}
OF_THE_MODEL: Changes = {
    WHOLE: (S3dalcPlus, "title", S3dalcPlus.title),
    "the target's scale": (S3dalcPlus, "standardise_as_the_target", lambda _: None),
    "widening": (S3dalcPlus, "falls_short", lambda *_: False),
}


class Vote:
    """A vote that has been held, and can be weighed again."""

    def __init__(self, inputs: Inputs, model: Model) -> None:
        self.labels = inputs.target.labels
        self.warmup = View.of(model, inputs.task.target).probabilities()
        with patch.object(survey, "weigh", wraps=weigh) as called, torch.no_grad():
            list(survey.Survey(model, inputs.task).polls())
        self.rehearsals, self.opinions = called.call_args.args

    def weighed(self, rehearsals: list[Rehearsal] | None = None) -> Weighing:
        return weigh(self.rehearsals if rehearsals is None else rehearsals, self.opinions)

    def score(self, weighing: Weighing | None = None) -> float:
        weighing = weighing or self.weighed()
        p = weighing.vote(self.opinions).lerp(self.warmup, weighing.warmup_say)
        return 100 * np.mean(p.argmax(1).numpy() == self.labels)


def score_votes(held: Vote, inputs: Inputs, model: Model) -> dict[str, float]:
    scores = {WHOLE: held.score(), "rehearsals": held.score(held.weighed([]))}
    scores["the warm-up's say"] = held.score(held.weighed()._replace(warmup_say=torch.zeros(())))
    for part, change in OF_THE_WEIGHING.items():
        with patch.object(*change):
            scores[part] = held.score()
    for number, voter in enumerate(VOTERS):
        others = torch.arange(len(VOTERS)) != number
        silenced = [r._replace(accuracies=r.accuracies.where(others, -99)) for r in held.rehearsals]
        scores[voter] = held.score(held.weighed(silenced))
    for part, change in OF_THE_VOTERS.items():
        with patch.object(*change):
            scores[part] = Vote(inputs, model).score()
    return scores


def score_models(inputs: Inputs, model: Model) -> dict[str, float]:
    scores = {}
    for part, change in OF_THE_MODEL.items():
        with patch.object(*change):
            scores[part] = adapt(inputs, model).scores["accuracy"]
    return scores


def score_target(case: Case) -> list[dict[str, Any]]:
    """Each seed takes the next kind of shift in turn."""
    rows, natural = [], case.inputs()
    for seed in SEEDS:
        rng, turn = np.random.default_rng([seed, case.target]), seed + case.target
        shifts, extremes = (
            with_shifts(case, seed)[1:],
            [*EXTREME_TARGETS.values(), tails_in_sources],
        )
        tasks = {
            "natural": natural,
            "shifted": shifts[turn % len(shifts)].inputs(),
            "extreme": extremes[turn % len(extremes)](natural, rng),
        } | ({} if natural.backbone.spec else {"drifted": drift(natural, rng)})
        usual = warm_up(natural, seed)
        for kind, inputs in tasks.items():
            same_sources = kind == "shifted" or inputs.sources is natural.sources
            model = usual if same_sources else warm_up(inputs, seed)
            held = Vote(inputs, model)
            scored = {"vote": score_votes(held, inputs, model)}
            if kind in ("natural", "drifted"):
                scored["model"] = score_models(inputs, model)
            rows += [
                {"dataset": case.dataset, "of": of, "kind": kind, "without": part, "accuracy": got}
                for of, scores in scored.items()
                for part, got in scores.items()
            ]
    return rows


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    cases = [case for case in natural_cases(scratch, options) if case.dataset not in HELD_OUT]
    runs = pd.DataFrame([row for rows in on_every_core(score_target, cases) for row in rows])
    for of, part in runs.groupby("of", sort=False):
        by_dataset = part.groupby(["without", "kind", "dataset"], sort=False).accuracy.mean()
        table = by_dataset.groupby(["without", "kind"], sort=False).mean().unstack(sort=False)
        changes = (table - table.loc[WHOLE]).drop(WHOLE).round(2).to_string()
        yield f"the {of} scores {table.loc[WHOLE].round(1).to_dict()}, and changes by\n{changes}"
