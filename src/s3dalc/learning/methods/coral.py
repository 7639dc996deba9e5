"""Deep CORAL (Sun and Saenko, 2016): match the covariances of the domains."""

from torch import Tensor

from s3dalc.config.parsing import number, setting
from s3dalc.learning.method import Embedded, Method


def coral_distance(source: Tensor, target: Tensor) -> Tensor:
    """‖Cₛ − Cₜ‖² / 4d², for rows [n, d] and [m, d]."""
    return (_covariance(source) - _covariance(target)).square().mean() / 4


def _covariance(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)  # torch.cov would make a GPU wait for the host
    return centred.T @ centred / (len(rows) - 1)


class Coral(Method):
    title = "Deep CORAL"
    heads, shared_heads = 1, True

    class Settings(Method.Settings):
        baseline_weight: float = setting(1.0, number(0, 1e6))  # of the distance of covariances

    settings: Settings

    def target_loss(self, batch: Embedded) -> Tensor:
        distance = coral_distance(batch.sources.flatten(0, 1), batch.target)
        return self.settings.baseline_weight * distance
