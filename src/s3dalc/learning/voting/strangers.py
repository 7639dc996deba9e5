"""Find the target's rows that are of no known class.

Every cue compares a row with the rest of the target, so that a domain which has moved as a whole
does not look strange. The constants were fitted across datasets: see docs/trust.md.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from s3dalc.data.rows import evenly_spaced
from s3dalc.learning.voting.linear import whitening
from s3dalc.learning.voting.neighbours import CHUNK, smoothed
from s3dalc.learning.voting.pool import Pool

LIKELY = 0.5  # above this chance, a row is a likely stranger
CUE_WEIGHTS, BIAS = (1.45, 7.5, 1.33), -3.2  # in the log-odds of a plain stranger
COMPANY, FEWEST = 500.0, 0.003  # how much the share of plain strangers raises every row's odds
GOOD_STANDING, CAUTION, MOST_CAUTION = 0.98, 20.0, 3.0
SOURCE_ROWS, SOURCE_ROWS_PER_CLASS = 4000, 4
CHOOSINESS = 20.0


def chance_of_strangers(
    views: Sequence[tuple[Pool, Tensor]], labels: Tensor, near: Tensor, standing: Tensor
) -> Tensor:
    """[N]. A cue counts in the view, as it is or aligned, where the row looks more familiar."""
    cues = [
        torch.stack([cue(*view, labels, near) for cue in (attention, closeness, sureness)], 1)
        for view in views
    ]
    plain = BIAS - torch.stack(cues).amax(0) @ torch.tensor(CUE_WEIGHTS)
    # Where rehearsals show that domains move far, known items look unfamiliar too.
    plain += (CAUTION * (standing / GOOD_STANDING).log()).clamp(-MOST_CAUTION, 0)
    return (plain + (COMPANY * (plain.sigmoid().mean() + FEWEST)).log()).sigmoid()


def attention(pool: Pool, rows: Tensor, labels: Tensor, near: Tensor) -> Tensor:
    """Each source row picks the target rows most like it. Strangers are seldom picked."""
    most = max(SOURCE_ROWS, SOURCE_ROWS_PER_CLASS * pool.classes)
    kept, rows = evenly_spaced(len(pool.weights), most), normalize(rows - pool.centre)
    sources = (part[kept].split(CHUNK) for part in (*pool.joined, pool.weights))
    picked = torch.zeros(len(rows))
    for x, y, weights in zip(*sources, strict=True):
        picks = (CHOOSINESS * normalize(x - pool.centre) @ rows.T).softmax(1)
        picked += weights @ picks.mul_(y[:, None] == labels)
    picked = smoothed(picked, near)
    usual = labels.bincount(picked.square()) / labels.bincount(picked).clamp(min=1e-20)
    return (picked / usual[labels].clamp(min=1e-20) + 0.02).log()


def closeness(pool: Pool, rows: Tensor, labels: Tensor, near: Tensor) -> Tensor:
    """The whitened cosine to the label's class, as a share of the best under that label."""
    means, whiten = pool.means[0], whitening(pool.covariance)
    classes = ((means - means.mean(0)) @ whiten)[labels]
    cosines = smoothed(torch.cosine_similarity((rows - pool.centre) @ whiten, classes), near)
    best = torch.zeros(pool.classes).scatter_reduce(0, labels, cosines, "amax")
    return (cosines / best[labels].clamp(min=1e-3)).clamp(0, 1)


def sureness(pool: Pool, rows: Tensor, labels: Tensor, near: Tensor) -> Tensor:
    """How sure of the label a classifier is that has seen only the sources."""
    doubt = (1.01 - smoothed(pool.classify(rows).gather(1, labels[:, None])[:, 0], near)).log()
    return doubt.quantile(0.25) - doubt
