"""MCD (Saito et al., 2018): two heads maximise their discrepancy, the extractor minimises it."""

from torch import Tensor

from s3dalc.methods.base import Embedded, Method


def discrepancy(logits: Tensor) -> Tensor:
    """The mean absolute difference between two heads' probabilities, from [R, 2, N, C]."""
    first, second = logits.softmax(-1).unbind(1)
    return (first - second).abs().mean((1, 2))


def reverse_gradient(tensor: Tensor) -> Tensor:
    return 2 * tensor.detach() - tensor


class Mcd(Method):
    def target_loss(self, batch: Embedded) -> Tensor:
        return -self.weight * discrepancy(self.model.heads(reverse_gradient(batch.target)))
