"""Check a trained model against the vote, and keep the findings in a `Judge`."""

import copy
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from s3dalc.data.rows import evenly_spaced
from s3dalc.learning.model import Model
from s3dalc.learning.task import Task
from s3dalc.learning.trust import calibration, domains, regions
from s3dalc.learning.trust.calibration import fit_chance
from s3dalc.learning.trust.faintness import faintness
from s3dalc.learning.trust.judge import Judge, membership, on_sphere, squared_distances
from s3dalc.learning.voting.pool import Labelled, Pool
from s3dalc.learning.voting.strangers import LIKELY
from s3dalc.learning.voting.survey import Survey, shared

MISSING_SOURCE = 1.2  # with few sources, a rehearsal is gloomier than the real run
FAINT_LOSS = 0.5  # in a faint target, at least this share of the labels is taken to be wrong
GLIMPSE, GLIMPSE_PER_CLASS = 0.25, 200  # a share of all rows, and a number of them
SOURCE_ROWS = 1500
REGION_PENALTY = 0.03  # in rows
REACH = 0.5  # of the range, in log-odds, beyond what the two calibrations say
FURTHER_REACH = 0.2  # if the estimate rests on little
LEAST_REACH = 0.02  # near 100%, log-odds alone would leave hardly any room
DOUBTS = {
    "contradiction": "Sources contradict each other.",
    "one source": "No source could play the target for another, so nothing was rehearsed.",
    "far": "The target is further from the sources than they are from each other.",
    "faint": "The sources' classes hardly show in the target: it has moved very far, or most of it "
    "is of no known class.",
    "no vote": "The target has too few items for its classes, or there are too many classes.",
    "glimpsed": "The voters saw too few of the items at once, so the model may be better than they "
    "can tell.",
    "fine-tuned": "The backbone was trained on the sources, which flatters the rehearsals.",
}


@dataclass(frozen=True)
class Assessment:
    judge: Judge
    below: float  # how much less the gloomier calibration expects to be right
    above: float
    is_faint: bool  # then every label may be wrong
    doubts: list[str]  # why the estimate rests on little
    contradictions: list[domains.Contradiction]

    def range_of(self, estimate: float, mean_confidence: float, rows: int) -> tuple[float, float]:
        """From 0 to 1. On few rows, luck alone moves the accuracy."""
        reach = REACH + FURTHER_REACH * bool(self.doubts)
        room = LEAST_REACH + math.sqrt((estimate * (1 - estimate) + 1 / rows) / rows)
        ends = torch.tensor([estimate - self.below, estimate + self.above]).logit(1e-3)
        low, high = (ends + torch.tensor([-reach, reach])).sigmoid().tolist()
        low = 0.0 if self.is_faint else min(max(0, min(low, estimate) - room), mean_confidence)
        return low, min(1, max(high, estimate) + room)


@torch.no_grad()
def assess(model: Model, task: Task) -> Assessment:
    return shared(Examiner, model, task).assess(model)


class Examiner:
    """It holds what the survey shows of the data, whichever model is then checked."""

    def __init__(self, model: Model, task: Task) -> None:
        survey = shared(Survey, model, task)
        poll, pool = survey.first, survey.voters.pool
        self.rows, self.described = task.target.keep(poll.rows), poll.described
        self.describe, self.drop = survey.description.together, poll.drop
        self.vote, self.stranger = poll.corrected(poll.vote)
        self.contradictions = domains.contradictions(pool)
        rehearsed = calibration.rehearsed(survey.rehearsals, poll.weighing)
        self.lines = torch.tensor(calibration.USUAL), rehearsed
        missing = 0 if self.contradictions else MISSING_SOURCE
        self.rehearsed_say = max(0, 1 - missing / len(pool.sources))
        labels = self.vote.argmax(1)
        known = (self.stranger <= LIKELY) & (labels < pool.classes)
        labelled = Labelled(poll.described[known], labels[known])
        self.faintness = faintness(pool, labelled)
        rows = len(task.target) + sum(len(source.rows) for source in task.sources)
        enough = min(GLIMPSE * rows, GLIMPSE_PER_CLASS * pool.classes)
        self.is_glimpse = len(self.rows) + len(pool.weights) < enough
        holds = {
            "contradiction": bool(self.contradictions),
            "one source": not survey.rehearsals,
            "far": domains.lies_further(pool, labelled),
            "faint": self.faintness > LIKELY,
            "no vote": not survey.is_held,
            "glimpsed": self.is_glimpse,
            "fine-tuned": bool(len(model.top)),
        }
        self.doubts = [why for name, why in DOUBTS.items() if holds[name]]
        self.summary = self._summary(pool, task.classes)

    def assess(self, model: Model) -> Assessment:
        logits = model.map_rows(lambda x: model.logits(model.embed(x)), self.rows).cpu()
        cues = calibration.cues_of(self.vote, logits.argmax(1), self.drop)
        usual, rehearsed = (cues @ line for line in self.lines)
        # A rehearsal lacks one source. So it counts in full where it is the more hopeful.
        right = usual.lerp(rehearsed, self.rehearsed_say).maximum(rehearsed).sigmoid()
        right *= ((1 - FAINT_LOSS * self.faintness) / right.mean()).clamp(max=1)
        known = 1 - self.stranger
        gaps = [float((known * (other.sigmoid() - right)).mean()) for other in (usual, rehearsed)]
        judge = self._judge(logits, right).to(model.hardware.device)
        below, above = max(0, -min(gaps)), max(0, *gaps)
        if self.is_glimpse:  # the model may be right wherever it departs from the vote
            above += float((known * (1 - right) * (logits.argmax(1) != self.vote.argmax(1))).mean())
        return Assessment(
            judge, below, above, self.faintness > LIKELY, self.doubts, self.contradictions
        )

    def _summary(self, pool: Pool, classes: int) -> dict[str, Tensor]:
        """The tensors of a `Judge`, but for its weights."""
        rows, is_strange = on_sphere(self.described), self.stranger > LIKELY
        # A few strangers would be lost in a region of others.
        kinds = [rows[kept] for kept in (is_strange, ~is_strange) if kept.any()]
        centres, reach = torch.cat(list(map(regions.regions_of, kinds))), regions.reach_of(rows)
        members = membership(squared_distances(rows, centres), reach[0])
        sources = on_sphere(pool.joined.rows[evenly_spaced(len(pool.weights), SOURCE_ROWS)])
        return {
            "matrix": pad(torch.vstack(pool.logistic), (0, classes - pool.classes)),
            "source_centres": regions.regions_of(sources),
            "source_reach": regions.reach_of(sources),
            "centres": centres,
            "votes": normalize(members.T @ self.vote, p=1),
            "reach": reach,
        }

    def _judge(self, logits: Tensor, right: Tensor) -> Judge:
        """It learns to give each row, seen alone, the chances that the whole target showed."""
        judge = Judge(copy.deepcopy(self.describe), self.summary | {"weights": torch.empty(0)})
        cues = judge.cues(self.described, logits)[0]
        penalty = torch.full([cues.shape[1]], REGION_PENALTY)
        penalty[-1] = 1e-3  # a free bias keeps the mean
        fits = [(right, 1.01 - self.stranger), (self.stranger, torch.ones(len(right)))]
        start = torch.zeros(cues.shape[1])
        judge.weights = torch.stack([fit_chance(cues, *fit, penalty, start) for fit in fits], 1)
        return judge
