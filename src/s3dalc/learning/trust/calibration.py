"""How often a label is right, given the vote's margin for it and how far the domain has moved."""

import torch
from torch import Tensor

from s3dalc.learning.trust.judge import margin
from s3dalc.learning.voting.linear import with_bias
from s3dalc.learning.voting.rehearsal import Rehearsal, Weighing

# The weights of `cues_of` in its log-odds, fitted across datasets: see docs/trust.md.
USUAL = (1.1, -4.3, -0.2)
LOYALTY = (0.003, 1.0, 0.003)  # how firmly rehearsals are drawn to those; they show few drops
STEPS = 10
LONGEST_STEP, SETTLED = 4.0, 0.02  # in log-odds


def cues_of(vote: Tensor, labels: Tensor, drop: Tensor) -> Tensor:
    return with_bias(torch.cat([margin(vote, labels[:, None]), drop.expand(len(vote), 1)], 1))


def rehearsed(rehearsals: list[Rehearsal], weighing: Weighing) -> Tensor:
    """The weights in the rehearsals that are like the target."""
    if not rehearsals:
        return torch.tensor(USUAL)
    voted = [(weighing.vote(rehearsal.opinions.float()), rehearsal) for rehearsal in rehearsals]
    cues = torch.cat([cues_of(vote, vote.argmax(1), r.drop) for vote, r in voted])
    hits = torch.cat([vote.argmax(1) == r.labels for vote, r in voted])
    sizes = torch.tensor([len(vote) for vote, _ in voted])
    weights = (weighing.counts / sizes).repeat_interleave(sizes)
    return fit_chance(cues, hits.float(), weights, torch.tensor(LOYALTY), torch.tensor(USUAL))


def fit_chance(
    cues: Tensor, wanted: Tensor, weights: Tensor, penalty: Tensor, prior: Tensor
) -> Tensor:
    """Logistic regression on chances from 0 to 1, drawn towards `prior`, by Newton's method."""
    found = prior.clone()
    for _ in range(STEPS):
        p = (cues @ found).sigmoid()
        slope = cues.T @ (weights * (p - wanted)) + penalty * (found - prior)
        curvature = cues.T * (weights * (p * (1 - p) + 1e-4)) @ cues + penalty.diag()
        step = torch.linalg.solve(curvature.double(), slope.double()).float()
        moves = (cues @ step).abs()
        found -= step / (moves.mean() / LONGEST_STEP).clamp(min=1)
        if moves.max() < SETTLED:
            break
    return found
