"""Rehearse, let the voters label the target, and say in words how it went."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from s3dalc.core.errors import listed
from s3dalc.data.rows import Rows
from s3dalc.learning.methods.s3dalc_plus.description import Description
from s3dalc.learning.methods.s3dalc_plus.pool import Labelled, Pool
from s3dalc.learning.methods.s3dalc_plus.rehearsal import rehearse, weigh
from s3dalc.learning.methods.s3dalc_plus.voters import VOTERS, Voters
from s3dalc.learning.model import Model
from s3dalc.learning.task import Source, Task
from s3dalc.learning.view import View

PART_ROWS, PART_ROWS_PER_CLASS = 20_000, 40
POOL_ROWS, POOL_ROWS_PER_CLASS = 12_000, 40
ROWS_TO_DESCRIBE, ROWS_TO_SCALE = 4000, 200  # of all domains together, and at least of each


class Tally(NamedTuple):
    """The mean `Weighing` of the target's parts, and who rehearsed."""

    votes: Tensor  # each voter's share of the vote, [V]
    rehearsed: Tensor  # each voter's accuracy in rehearsal, [V]
    warmup_say: Tensor  # from 0 to 1
    players: Tensor  # 1 for each source that played the target, [K]

    @staticmethod
    def empty(sources: int) -> "Tally":
        return Tally(*(torch.zeros(n) for n in ([len(VOTERS)], [len(VOTERS)], [], [sources])))

    @property
    def leader(self) -> str:
        return list(VOTERS)[int(self.votes.argmax())]


def hold_vote(warmup: View, task: Task, outcome: Tensor) -> Tally:
    """Fills `outcome`, [N, C]. It runs on the CPU, since not every device has its operations."""
    samples = [_sample_classes(source, task) for source in task.sources]
    domains = [*(sample.rows for sample in samples), task.target]
    describe = _describer(warmup.model, domains, task.same_units)
    pool = Pool(
        [Labelled(describe(s.rows, k), s.labels) for k, s in enumerate(samples)], task.classes
    )
    rehearsals, voters = list(rehearse(pool, len(task.target))), Voters(pool)
    tally = Tally.empty(len(samples))
    tally.players[[rehearsal.player for rehearsal in rehearsals]] = 1
    # A large target is labelled in interleaved parts, so that memory stays flat.
    parts = count_parts(len(task.target), task.classes)
    for rows in (slice(start, None, parts) for start in range(parts)):
        opinions = voters(describe(task.target.keep(rows), -1))
        weighing = weigh(rehearsals, opinions)
        unadapted = warmup.keep(rows).probabilities().cpu()
        outcome[rows] = weighing.outcome(opinions, unadapted).to(outcome)
        for total, counted in zip(tally, weighing, strict=False):
            total.add_(counted / parts)
    return tally


def count_parts(rows: int, classes: int) -> int:
    return math.ceil(rows / max(PART_ROWS, PART_ROWS_PER_CLASS * classes))


def explain(tally: Tally, sources: Sequence[str]) -> dict[str, Any]:
    if not tally.votes.any():
        why = "The target has too few items to show where its classes lie, so no vote was held."
        return {"chosen": "warm-up", "why": why, "played": [], "voters": {}, "warmup_say": 100.0}
    votes, rehearsed, say = ((100 * part).double().round(decimals=1).tolist() for part in tally[:3])
    voters = {name: {"vote": vote} for name, vote in zip(VOTERS, votes, strict=True)}
    played = sorted(name for name, did in zip(sources, tally.players, strict=True) if did)
    if played:
        for name, accuracy in zip(VOTERS, rehearsed, strict=True):
            voters[name]["accuracy"] = accuracy
        chosen, second = (list(VOTERS)[n] for n in tally.votes.argsort(descending=True)[:2])
        why = (
            f"With {listed(played)} playing the target in turn, '{chosen}' was right on "
            f"{voters[chosen]['accuracy']}% of items and the next best, '{second}', on "
            f"{voters[second]['accuracy']}%. It has {voters[chosen]['vote']}% of the vote. It "
            f"suits data where {VOTERS[chosen]}."
        )
    else:
        chosen = "equal votes"
        why = "No source could play the target for another, so all voters count alike."
    why += f" In case the vote is wrong, the unadapted model keeps {say}% of the say."
    return {"chosen": chosen, "why": why, "played": played, "voters": voters, "warmup_say": say}


def _describer(
    model: Model, domains: list[Rows], same_units: bool
) -> Callable[[Rows, int], Tensor]:
    """It takes some rows, and the number of their domain."""
    each = max(math.ceil(ROWS_TO_DESCRIBE / len(domains)), ROWS_TO_SCALE)
    samples = [model.map_rows(model.backbone_output, rows.sample(each)).cpu() for rows in domains]
    description = Description(samples, same_units)

    def describe(rows: Rows, domain: int) -> Tensor:
        def compute(inputs: Tensor) -> Tensor:
            return description(model.backbone_output(inputs).cpu(), domain).to(inputs.device)

        return model.map_rows(compute, rows).cpu()

    return describe


def _sample_classes(source: Source, task: Task) -> Source:
    """No class gets more than an equal part of the pool. The rows come class by class."""
    most = math.ceil(max(POOL_ROWS / task.classes, POOL_ROWS_PER_CLASS) / len(task.sources))
    shuffled = torch.randperm(len(source.labels), generator=torch.Generator().manual_seed(0))
    by_class = shuffled[source.labels[shuffled].argsort(stable=True)]
    parts = by_class.split(source.labels.bincount().tolist())
    kept = torch.cat([part[:most] for part in parts])
    return Source(source.rows.keep(kept), source.labels[kept])
