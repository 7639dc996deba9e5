"""What the voters see of a row: two descriptions side by side, each cut to its main components.

The first scales all domains together. The second scales each by itself, for the voters that take
the domain to have moved.
"""

import torch
from torch import Tensor, nn

from s3dalc.learning.scaling import KNEE, SLACK, Standardise
from s3dalc.learning.voting.pool import Labelled

WIDTHS = 256, 512, 1024
KEPT_SHARE = 0.95  # of the variance between the sources' classes
LIFT = 2.0  # a further column, so that a narrow row keeps its length when it is normalised


def description_of(samples: list[Tensor], labels: list[Tensor], same_units: bool) -> "Description":
    """The narrowest in which the classes show. Faint ones may lie beyond the main components."""
    sources = list(map(Labelled, samples, labels))
    for count in WIDTHS:
        found = Description(samples, count, same_units)
        if count >= samples[0].shape[1] or found.together.shows_classes(sources):
            break
    return found


class Description:
    def __init__(self, samples: list[Tensor], count: int, same_units: bool) -> None:
        """`samples` holds some rows of each domain."""
        width = samples[0].shape[1]
        self.together = Together(width, min(width, count))
        self.together.measure(torch.cat(samples), same_units)
        # A backbone's features have no gain of their own in each column, so the first serves twice.
        self.own = [] if same_units else [_standardiser(part, False) for part in samples]
        if self.own:
            self.second = Components(width, min(width, count))
            parts = zip(self.own, samples, strict=True)
            self.second.measure(torch.cat([own(part) for own, part in parts]))

    def __call__(self, rows: Tensor, domain: int) -> Tensor:
        first = self.together(rows)
        return torch.cat([first, self.second(self.own[domain](rows)) if self.own else first], 1)


class Together(nn.Module):
    """The first description, which needs to know nothing of a row's domain."""

    typical: Tensor

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.register_buffer("typical", torch.ones(width))
        self.standardise, self.components = (
            Standardise(width, KNEE, SLACK),
            Components(width, count),
        )

    def measure(self, sample: Tensor, same_units: bool) -> None:
        typical = sample.abs().where(sample != 0, torch.nan).nanmedian(0).values.nan_to_num(1)
        self.typical.copy_(typical.mean() if same_units else typical)
        self.standardise.measure(sample := self.tamed(sample), same_units)
        self.components.measure(self.standardise(sample))

    def forward(self, rows: Tensor) -> Tensor:
        return self.components(self.standardise(self.tamed(rows)))

    def shows_classes(self, sources: list[Labelled]) -> bool:
        scaled = (self.standardise(self.tamed(source.rows)) for source in sources)
        rows = torch.cat([part - part.mean(0) for part in scaled])
        labels = torch.cat([source.labels for source in sources])
        kept = rows @ nn.functional.normalize(self.components.basis, dim=0)
        within, whole = (_between_classes(Labelled(x, labels)) for x in (kept, rows))
        return within >= KEPT_SHARE * whole

    def tamed(self, rows: Tensor) -> Tensor:
        """Like a logarithm for large values, so that a change of gain matters less."""
        return (rows / self.typical).clamp(-1e30, 1e30).asinh()


class Components(nn.Module):
    """They have a mean square of 1."""

    centre: Tensor
    basis: Tensor

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(width, count))

    def measure(self, sample: Tensor) -> None:
        self.centre = sample.mean(0)
        basis = _main_components(centred := sample - self.centre, self.basis.shape[1])
        self.basis = basis / (centred @ basis).square().mean().sqrt().clamp(min=1e-6)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) @ self.basis


def _standardiser(sample: Tensor, same_units: bool) -> Standardise:
    standardise = Standardise(sample.shape[1], KNEE, SLACK)
    standardise.measure(sample, same_units)
    return standardise


def _between_classes(sample: Labelled) -> float:
    """Each row times the mean of its class's other rows. Noise adds nothing to that."""
    means, counts = sample.by_class(int(sample.labels.max()) + 1)
    pairs = (counts**2 * means.square().sum(1)).index_add(
        0, sample.labels, sample.rows.square().sum(1), alpha=-1
    )
    return float((pairs / (counts - 1).clamp(min=1)).sum())


def _main_components(rows: Tensor, count: int) -> Tensor:
    """By subspace iteration, with its own random draws. Few columns are kept as they are."""
    if rows.shape[1] <= count:
        return torch.eye(rows.shape[1])
    basis = torch.randn(rows.shape[1], count, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q
    projected = rows @ basis
    return basis @ torch.linalg.eigh(projected.T @ projected).eigenvectors
