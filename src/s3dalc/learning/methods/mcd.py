"""MCD (Saito et al., 2018): two heads maximise their discrepancy, the extractor minimises it."""

from torch import Tensor

from s3dalc.config.parsing import number, setting
from s3dalc.learning.method import Embedded, Method


def discrepancy(logits: Tensor) -> Tensor:
    """The mean absolute difference between two heads' probabilities, from [2, N, C]."""
    first, second = logits.softmax(-1)
    return (first - second).abs().mean()


def reverse_gradient(tensor: Tensor) -> Tensor:
    return 2 * tensor.detach() - tensor


class Mcd(Method):
    title = "MCD"
    heads, shared_heads = 2, True

    class Settings(Method.Settings):
        baseline_weight: float = setting(1.0, number(0, 1e6))  # of the discrepancy

    settings: Settings

    def target_loss(self, batch: Embedded) -> Tensor:
        logits = self.model.heads(reverse_gradient(batch.target))
        return -self.settings.baseline_weight * discrepancy(logits)
