"""Kernel ridge regression on whitened rows: a row is labelled like those that it resembles."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from s3dalc.data.rows import evenly_spaced
from s3dalc.learning.voting.pool import TRUSTED_ROWS, Labelled

MOST_ROWS = 1000  # of a source; the fit takes their cube
NARROWNESS = 3.0
RIDGE = 0.1
DAMPING = 0.3  # directions with less variance than this are hardly stretched
SHARPNESS = 10.0
BALANCE = 0.5  # rows of a rare class speak louder, or it would never win


class Kernel:
    def __init__(self, source: Labelled, classes: int) -> None:
        kept = evenly_spaced(len(source.labels), MOST_ROWS)
        self.rows = whitened(source.rows)[kept]
        gram = similarity(self.rows, self.rows) + RIDGE * torch.eye(len(self.rows))
        labels = source.labels[kept]
        sizes = labels.bincount(minlength=classes).float() + TRUSTED_ROWS
        loudness = (sizes.mean() / sizes[labels, None]) ** BALANCE
        wanted = loudness * (one_hot(labels, classes) - 1 / classes)
        self.weights = torch.cholesky_solve(wanted, torch.linalg.cholesky(gram))

    def logits(self, rows: Tensor) -> Tensor:
        """`rows` are whitened."""
        return SHARPNESS * similarity(rows, self.rows) @ self.weights


def similarity(first: Tensor, second: Tensor) -> Tensor:
    return (first @ second.T).sub_(1).mul_(NARROWNESS).exp_()


def whitened(rows: Tensor) -> Tensor:
    """A domain with its own correlations taken out, and each row of length 1."""
    variances, axes = torch.linalg.eigh(rows.T @ rows / len(rows))
    return normalize(rows @ (axes * (variances.clamp(min=0) + DAMPING).rsqrt() @ axes.T))
