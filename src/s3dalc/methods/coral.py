"""Deep CORAL (Sun and Saenko, 2016): match the covariances of the domains."""

from torch import Tensor

from s3dalc.methods.base import Embedded, Method


def coral_distance(source: Tensor, target: Tensor) -> Tensor:
    """‖Cₛ − Cₜ‖² / 4d², for rows [n, d] and [m, d]."""
    return (_covariance(source) - _covariance(target)).square().mean() / 4


def _covariance(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)  # torch.cov would make a GPU wait for the host
    return centred.T @ centred / (len(rows) - 1)


class Coral(Method):
    def target_loss(self, batch: Embedded) -> Tensor:
        return self.weight * coral_distance(batch.sources.flatten(0, 2), batch.target[0, 0])[None]
