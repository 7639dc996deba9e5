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
from s3dalc.learning.trust.calibration import fit_chance, with_bias
from s3dalc.learning.trust.judge import Judge, margin, membership, on_sphere, squared_distances
from s3dalc.learning.voting.pool import Labelled
from s3dalc.learning.voting.strangers import LIKELY
from s3dalc.learning.voting.survey import Poll, Survey

MISSING_SOURCE = 1.2  # a rehearsal lacks one source, so with few it is gloomier than the real run
SOURCE_ROWS = 1500
REGION_PENALTY = 0.03  # in rows
REACH = 0.5  # of the range, in log-odds, beyond what the two calibrations say
FURTHER_REACH = 0.2  # if the estimate rests on little
LEAST_REACH = 0.02  # near 100%, log-odds alone would leave hardly any room
DOUBTS = {
    "contradiction": "Sources contradict each other.",
    "one source": "No source could play the target for another, so nothing was rehearsed.",
    "far": "The target is further from the sources than they are from each other.",
    "no vote": "The target has too few items for its classes, or there are too many classes.",
    "fine-tuned": "The backbone was trained on the sources, which flatters the rehearsals.",
}


@dataclass(frozen=True)
class Assessment:
    judge: Judge
    below: float  # how much less the gloomier calibration expects to be right
    above: float
    doubts: list[str]  # why the estimate rests on little
    contradictions: list[domains.Contradiction]

    def range_of(self, estimate: float, rows: int) -> tuple[float, float]:
        """From 0 to 1. On few rows, luck alone moves the accuracy."""
        reach = REACH + FURTHER_REACH * bool(self.doubts)
        room = LEAST_REACH + math.sqrt((estimate * (1 - estimate) + 1 / rows) / rows)
        ends = torch.tensor([estimate - self.below, estimate + self.above]).logit(1e-3)
        low, high = (ends + torch.tensor([-reach, reach])).sigmoid().tolist()
        return max(0, min(low, estimate) - room), min(1, max(high, estimate) + room)


@torch.no_grad()
def assess(model: Model, task: Task) -> Assessment:
    survey = Survey.of(model, task)
    poll, pool = survey.first, survey.voters.pool
    logits = model.map_rows(lambda x: model.logits(model.embed(x)), task.target.keep(poll.rows))
    vote, stranger = poll.corrected(poll.vote)
    cues = with_bias(margin(vote, logits.cpu().argmax(1, keepdim=True)))
    lines = torch.tensor(calibration.USUAL), calibration.rehearsed(survey.rehearsals, poll.weighing)
    contradictions = domains.contradictions(pool)
    rehearsed_say = 1 if contradictions else max(0, 1 - MISSING_SOURCE / len(pool.sources))
    right = (cues @ lines[0].lerp(lines[1], rehearsed_say)).sigmoid()
    gaps = [float(((1 - stranger) * ((cues @ line).sigmoid() - right)).mean()) for line in lines]
    known = poll.stranger <= LIKELY
    labelled = Labelled(poll.described[known], poll.vote[known].argmax(1))
    holds = {
        "contradiction": bool(contradictions),
        "one source": not survey.rehearsals,
        "far": domains.lies_further(pool, labelled),
        "no vote": not survey.is_held,
        "fine-tuned": bool(len(model.top)),
    }
    judge = _judge(survey, poll, logits.cpu(), right).to(model.hardware.device)
    doubts = [why for name, why in DOUBTS.items() if holds[name]]
    return Assessment(judge, max(0, -min(gaps)), max(0, *gaps), doubts, contradictions)


def _judge(survey: Survey, poll: Poll, logits: Tensor, right: Tensor) -> Judge:
    """It learns to give each row, seen alone, the chances that the whole target showed."""
    pool, rows = survey.voters.pool, on_sphere(poll.described)
    vote, stranger = poll.corrected(poll.vote)
    # A few strangers would be lost in a region of others.
    kinds = [rows[kept] for kept in (stranger > LIKELY, stranger <= LIKELY) if kept.any()]
    centres, reach = torch.cat(list(map(regions.regions_of, kinds))), regions.reach_of(rows)
    members = membership(squared_distances(rows, centres), reach[0])
    sources = on_sphere(pool.joined.rows[evenly_spaced(len(pool.weights), SOURCE_ROWS)])
    tensors = {
        "matrix": pad(torch.vstack(pool.logistic), (0, logits.shape[1] - pool.classes)),
        "source_centres": regions.regions_of(sources),
        "source_reach": regions.reach_of(sources),
        "centres": centres,
        "votes": normalize(members.T @ vote, p=1),
        "reach": reach,
        "weights": torch.empty(0),
    }
    judge = Judge(copy.deepcopy(survey.description.together), tensors)
    cues = judge.cues(poll.described, logits)[0]
    penalty = torch.full([cues.shape[1]], REGION_PENALTY)
    penalty[-1] = 1e-3  # a free bias keeps the mean
    fits = [(right, 1.01 - stranger), (stranger, torch.ones(len(rows)))]
    start = torch.zeros(cues.shape[1])
    judge.weights = torch.stack([fit_chance(cues, *fit, penalty, start) for fit in fits], 1)
    return judge
