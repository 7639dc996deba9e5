"""Each target row's nearest others, and what can be passed along between them."""

import math

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, one_hot, pad

from s3dalc.data.classes import UNKNOWN, UNLABELLED

NEIGHBOURS = 10
CHUNK = 512
STEPS = 50
LEAST_DOUBT, LEAST_DOUBT_IF_NEW = 0.5, 0.99


def nearest(rows: Tensor, classes: int) -> Tensor:
    """[N, k] by cosine, the row itself included. They are fewer than an average class holds."""
    count, rows = min(NEIGHBOURS, math.ceil(len(rows) / classes / 1.5)), normalize(rows)
    return torch.cat([(chunk @ rows.T).topk(count).indices for chunk in rows.split(CHUNK)])


def smoothed(values: Tensor, near: Tensor) -> Tensor:
    for _ in range(2):
        values = torch.cat([values[some].mean(1) for some in near.split(CHUNK)])
    return values


def spread_answers(answers: Tensor, near: Tensor, doubt: Tensor, is_new: Tensor) -> Tensor:
    """The chance that a walk from each row ends at each answer, [N, C + 1].

    A walk goes on from a row as far as its label is in doubt. So an answer reaches across a group
    of strangers, but hardly into a class that is plain to see. A class that `is_new`, [C], was
    never among the choices, so no label is plain beside it.
    """
    classes, is_open = len(is_new), (answers == UNLABELLED)[:, None]
    given = one_hot(answers.where(answers != UNKNOWN, classes).clamp(min=0), classes + 1).float()
    reach = given = given * ~is_open
    least = torch.where(pad(is_new, (0, 1)), LEAST_DOUBT_IF_NEW, LEAST_DOUBT)
    goes_on = doubt[:, None].maximum(least) * is_open
    for _ in range(STEPS):
        reach = given + goes_on * embedding_bag(near, reach, mode="mean")
    return reach / reach.sum(1, keepdim=True).clamp(min=1)
