"""Rehearse on the sources, and let the voters label the target, a part at a time.

It runs on the CPU, since not every device has its operations.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from s3dalc.core import store
from s3dalc.core.progress import progress_bar
from s3dalc.data.classes import UNLABELLED
from s3dalc.data.rows import Rows, evenly_spaced
from s3dalc.learning.model import Model
from s3dalc.learning.task import Source, Task
from s3dalc.learning.voting.description import Description, description_of
from s3dalc.learning.voting.neighbours import nearest, spread_answers
from s3dalc.learning.voting.pool import MOST_CLASSES, Labelled, Pool
from s3dalc.learning.voting.rehearsal import Rehearsal, Weighing, confidence_drop, rehearse, weigh
from s3dalc.learning.voting.strangers import chance_of_strangers
from s3dalc.learning.voting.voters import NEIGHBOURS, Abstainers, Voters

FEWEST_ROWS, FEWEST_ROWS_PER_CLASS = 30, 3
PART_ROWS, PART_ROWS_PER_CLASS = 10_000, 40
POOL_ROWS, POOL_ROWS_PER_CLASS = 12_000, 40
MOST_VALUES, MOST_VALUES_WITHOUT_A_VOTE = 2**25, 2**23  # a part's rows times the classes
ROWS_TO_DESCRIBE, ROWS_TO_SCALE = 4000, 200  # of all domains together, and at least of each


class Poll(NamedTuple):
    """What the voters make of one part of the target."""

    rows: slice
    described: Tensor  # [n, d], by the first description
    weighing: Weighing
    drop: Tensor  # see `confidence_drop`
    vote: Tensor  # [n, C], if the row is of a known class
    stranger: Tensor  # [n], the chance that it is not
    told: Tensor | None  # [n, C + 1], how far the user's answers reach; the last is `unknown`

    def corrected(self, p: Tensor) -> tuple[Tensor, Tensor]:
        """`p` and `stranger`, once the user's answers have had their say."""
        if self.told is None:
            return p, self.stranger
        untold = (1 - self.told.sum(1)).clamp(min=1e-6)
        known = self.told[:, :-1] + (untold * (1 - self.stranger + 1e-6))[:, None] * p
        return known / known.sum(1, keepdim=True), self.told[:, -1] + untold * self.stranger


class Survey:
    def __init__(self, model: Model, task: Task) -> None:
        # The task holds its survey. Holding the task too would delay freeing both.
        self.model, self.target, self.answers = model, task.target, task.answers
        self.samples = [_sample_classes(source, task) for source in task.sources]
        self.same_units, self.key = task.same_units, task.key
        self.classes, self.is_held = task.classes, can_vote(task)
        self.kind = Voters if self.is_held else Abstainers
        self.parts = math.ceil(len(task.target) / part_rows(task.classes))
        self.is_cancelled = False  # by another thread

    @cached_property
    def description(self) -> Description:
        model, domains = self.model, [*(sample.rows for sample in self.samples), self.target]
        each = max(math.ceil(ROWS_TO_DESCRIBE / len(domains)), ROWS_TO_SCALE)
        seen = [model.map_rows(model.backbone_output, rows.sample(each)).cpu() for rows in domains]
        labels = [sample.labels[evenly_spaced(len(sample.labels), each)] for sample in self.samples]
        return description_of(seen, labels, self.same_units)

    @cached_property
    def pool(self) -> Pool:
        samples = enumerate(self.samples)
        sources = [Labelled(self._describe(s.rows, k), s.labels) for k, s in samples]
        # Classes that only the user's answers name come last, and the voters do not know them.
        return Pool(sources, 1 + max(int(source.labels.max()) for source in sources))

    @cached_property
    def voters(self) -> Abstainers:
        return self.kind(self.pool)

    @cached_property
    def rehearsals(self) -> list[Rehearsal]:
        return self._stored("rehearsals", lambda: list(self._rehearse()))

    def _rehearse(self) -> Iterator[Rehearsal]:
        rows = min(len(self.target), part_rows(self.classes))
        for rehearsal in rehearse(self.pool, rows, self.kind):
            if self.is_cancelled:
                raise CancelledError
            yield rehearsal

    @cached_property
    def first(self) -> Poll:
        return self._stored("poll", lambda: self._poll(slice(0, None, self.parts)))

    def _stored[Found](self, name: str, find: Callable[[], Found]) -> Found:
        """No setting reaches a survey of frozen features, so one serves every experiment."""
        if self.key is None:
            return find()
        slot = store.slot_for("surveys", store.key_of(self.key, name))
        if entry := store.find_entry(slot):
            with torch.serialization.safe_globals([Poll, Rehearsal, Weighing, slice]):
                return torch.load(entry, weights_only=True)
        found = find()
        with store.new_entry(slot) as file:
            torch.save(found, file)
        return found

    def polls(self) -> Iterator[Poll]:
        """The parts are interleaved, so that each is like the whole and memory stays flat."""
        for start in progress_bar("Voting", self.parts, "part", range(self.parts)):
            yield self._poll(slice(start, None, self.parts)) if start else self.first

    def _poll(self, rows: slice) -> Poll:
        places, rehearsals = torch.arange(len(self.target)), self.rehearsals
        kept, count = places[rows], len(places[rows])
        if self.answers is not None:  # every part hears some answers, wherever they lie
            others = places[(self.answers != UNLABELLED) & ~torch.isin(places, kept)]
            kept = torch.cat([kept, others[:: len(others) // count + 1]])
        views = self.voters.views(self._describe(self.target.keep(kept), -1))
        opinions = self.voters.opinions(views)
        weighing = weigh(rehearsals, opinions)
        vote, near = weighing.vote(opinions), nearest(views[-1][1], self.classes)
        pool, described = views[0]
        voted = Labelled(described, vote.argmax(1))
        stranger = chance_of_strangers(pool, voted, opinions[NEIGHBOURS], near)
        vote, told = torch.nn.functional.pad(vote, (0, self.classes - vote.shape[1])), None
        if self.answers is not None:
            doubt = 1 - (1 - stranger) * vote.amax(1)
            is_new = torch.arange(self.classes) >= pool.classes
            told = spread_answers(self.answers[kept], near, doubt, is_new)[:count]
        found = weighing, confidence_drop(views), vote[:count], stranger[:count], told
        return Poll(rows, described[:count].clone(), *found)

    def _describe(self, rows: Rows, domain: int) -> Tensor:
        describe = self.description

        def compute(inputs: Tensor) -> Tensor:
            features = self.model.backbone_output(inputs).cpu()
            return describe(features, domain).to(inputs.device)

        return self.model.map_rows(compute, rows).cpu()


def shared[Work](make: Callable[[Model, Task], Work], model: Model, task: Task) -> Work:
    """For work that reads only the backbone. If that is frozen, it serves every run on the task."""
    if len(model.top):
        return make(model, task)
    if make not in task.shared:
        task.shared[make] = make(model, task)
    return task.shared[make]


def can_vote(task: Task) -> bool:
    fewest = max(FEWEST_ROWS, FEWEST_ROWS_PER_CLASS * task.classes)
    return len(task.target) >= fewest and task.classes <= MOST_CLASSES


def part_rows(classes: int) -> int:
    most_values = MOST_VALUES if classes <= MOST_CLASSES else MOST_VALUES_WITHOUT_A_VOTE
    return min(max(PART_ROWS, PART_ROWS_PER_CLASS * classes), most_values // classes)


def memory_needed(rows: int, classes: int) -> int:
    """In bytes, for the voters' tables over one part of the target, or over the sources."""
    regression = 8 * POOL_ROWS_PER_CLASS * min(classes, MOST_CLASSES) ** 2
    return max(72 * min(rows, part_rows(classes)) * classes, regression)


def _sample_classes(source: Source, task: Task) -> Source:
    """No class gets more than an equal part of the pool. The rows come class by class."""
    most = math.ceil(max(POOL_ROWS / task.classes, POOL_ROWS_PER_CLASS) / len(task.sources))
    shuffled = torch.randperm(len(source.labels), generator=torch.Generator().manual_seed(0))
    by_class = shuffled[source.labels[shuffled].argsort(stable=True)]
    parts = by_class.split(source.labels.bincount().tolist())
    kept = torch.cat([part[:most] for part in parts])
    return Source(source.rows.keep(kept), source.labels[kept])
