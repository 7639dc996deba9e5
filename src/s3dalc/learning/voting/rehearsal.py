"""Each source plays the target for the others, which shows how far each voter can be trusted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from s3dalc.core.progress import progress_bar
from s3dalc.learning.equations import predicted_distribution
from s3dalc.learning.voting.pool import Labelled, Pool
from s3dalc.learning.voting.voters import UNMOVED, Abstainers

MOST_PLAYERS = 4
ROWS, ROWS_PER_CLASS = 800, 10
KEPT_ROWS, KEPT_VALUES = 400, 2**18  # of each rehearsal, to calibrate the confidence
STRICTNESS = 8  # a vote goes as the voter's error rate to the power −STRICTNESS
LIKENESS = 0.03  # a rehearsal whose signature differs by this much counts 1/e as much
DISTRUST = 3  # how fast the warm-up loses its say when voters like it rehearse badly
UNREHEARSED_SAY = 0.25  # the warm-up's, when there is no rehearsal


class Rehearsal(NamedTuple):
    player: int  # the source that played the target
    weight: float  # before the real target is seen
    accuracies: Tensor  # [V]
    signature: Tensor
    drop: Tensor  # see `confidence_drop`
    opinions: Tensor  # on a few of its rows, [V, n, C]
    labels: Tensor  # of those


class Weighing(NamedTuple):
    votes: Tensor  # each voter's share of the vote, [V]
    accuracies: Tensor  # each voter's, in rehearsals like the target, [V]
    warmup_say: Tensor  # from 0 to 1; the vote has the rest
    counts: Tensor  # each rehearsal's share in all that

    def vote(self, opinions: Tensor) -> Tensor:
        return torch.tensordot(self.votes, opinions, 1)


def rehearse(pool: Pool, target_rows: int, kind: type[Abstainers]) -> Iterator[Rehearsal]:
    draws = torch.Generator().manual_seed(0)
    most = min(max(ROWS, ROWS_PER_CLASS * pool.classes), max(target_rows, 100))
    casts = progress_bar("Rehearsing", min(MOST_PLAYERS, len(pool.sources)), "source", _casts(pool))
    for number, others, (rows, labels) in casts:
        voters = kind(others)
        order = torch.randperm(len(labels), generator=draws)
        for weight, kept in _shifts(labels, draws):
            chosen = order[kept[order]][:most]
            if len(chosen) > 1:
                opinions = voters.opinions(views := voters.views(rows[chosen]))
                accuracies = (opinions.argmax(2) == labels[chosen]).float().mean(1)
                weight *= len(chosen) / (len(chosen) + 30)  # few rows say little
                few = min(KEPT_ROWS, KEPT_VALUES // pool.classes)
                kept_rows = opinions[:, :few].half(), labels[chosen[:few]]
                seen = signature(opinions), confidence_drop(views)
                yield Rehearsal(number, weight, accuracies, *seen, *kept_rows)


def weigh(rehearsals: list[Rehearsal], opinions: Tensor) -> Weighing:
    """A rehearsal counts for more if the voters behaved there as they do on the target."""
    if not rehearsals:
        equal = torch.full([len(opinions)], 1 / len(opinions))
        return Weighing(equal, 0 * equal, torch.tensor(UNREHEARSED_SAY), torch.empty(0))
    seen = signature(opinions)
    gaps = torch.stack([(rehearsal.signature - seen).norm() for rehearsal in rehearsals])
    counts = (torch.tensor([r.weight for r in rehearsals]).log() - gaps / LIKENESS).softmax(0)
    accuracies = counts @ torch.stack([rehearsal.accuracies for rehearsal in rehearsals])
    votes = (-STRICTNESS * (1.01 - accuracies).log()).softmax(0)
    # The vote is in doubt as far as it erred in rehearsal, and no rehearsal was like the target.
    doubt = 1 - votes @ accuracies + gaps.min()
    return Weighing(
        votes, accuracies, (doubt * _standing(accuracies) ** DISTRUST).clamp(max=1), counts
    )


def _standing(accuracies: Tensor) -> Tensor:
    """From 0 to 1: how the voters that take the domains as they are compare with the best."""
    return (accuracies[:UNMOVED].max() + 1e-9) / (accuracies.max() + 1e-9)


def signature(opinions: Tensor) -> Tensor:
    """What shows without labels: how often voters agree, and how evenly each uses the classes."""
    guesses, classes = opinions.argmax(2), opinions.shape[2]
    agreements = (guesses[:, None] == guesses).float().mean(2).flatten()
    shares = torch.stack([predicted_distribution(labels, classes) for labels in guesses])
    evenness = torch.special.entr(shares).sum(1) / math.log(classes)
    return torch.cat([part / math.sqrt(2 * len(part)) for part in (agreements, evenness)])


def confidence_drop(views: list[tuple[Pool, Tensor]]) -> Tensor:
    """How much less sure a linear classifier is on the target (Guillory et al., 2021)."""
    drops = [pool.confidence - pool.classify(rows).amax(1).mean() for pool, rows in views]
    return torch.stack(drops).min()


def _casts(pool: Pool) -> Iterator[tuple[int, Pool, Labelled]]:
    """The largest sources, each with the rest. Classes that the rest lack are left out."""
    by_size = sorted(range(len(pool.sources)), key=lambda k: -len(pool.sources[k].labels))
    for number in by_size[:MOST_PLAYERS] if len(by_size) > 1 else []:
        rows, labels = pool.sources[number]
        others = pool.sources[:number] + pool.sources[number + 1 :]
        known = torch.cat([source.labels for source in others]).unique()
        kept = torch.isin(labels, known)
        if len(known) > 1 and kept.any():
            rest = [Labelled(x, torch.searchsorted(known, y)) for x, y in others]
            player = Labelled(rows[kept], torch.searchsorted(known, labels[kept]))
            yield number, Pool(rest, len(known)), player


def _shifts(labels: Tensor, draws: torch.Generator) -> Iterator[tuple[float, Tensor]]:
    """How likely each kind of target is, and the rows that it keeps."""
    present, numbers = labels.unique(return_inverse=True)
    place = torch.linspace(0, 1, len(present))  # of a class, in a random order
    for weight, share in [
        (3.0, place**0),  # as it is
        (1.0, 0.1**place),  # a long tail
        (1.0, place < 0.5),  # half the classes absent
        (0.5, (place == 0) * 0.9 + 0.1),  # one dominant class
        (0.5, torch.arange(len(place)) < 2),  # two classes
        (0.5, place == 0),  # one class alone
    ]:
        shuffled = share[torch.randperm(len(present), generator=draws)]
        yield weight, torch.rand(len(labels), generator=draws) < shuffled[numbers]
