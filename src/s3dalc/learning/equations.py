"""Equations 1 to 12 of Lü, Kang and Li (IJCAI 2024), as pure tensor functions.

Shapes: K heads (one per source), N rows, C classes. `logits` is [..., K, N, C].
"""

import torch
from torch import Tensor

MIN_ENTROPY = 1e-12


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """ℓ of each row: [..., N, C] and labels that broadcast to [..., N] give [..., N]."""
    index = labels.expand(logits.shape[:-1]).unsqueeze(-1)
    return -logits.log_softmax(-1).gather(-1, index).squeeze(-1)


def source_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Eq. 1 and 2: the mean over sources of head k's cross-entropy on source k."""
    return cross_entropy(logits, labels).mean((-2, -1))


def entropy(logits: Tensor) -> Tensor:
    log_p = logits.log_softmax(-1)
    return -(log_p.exp() * log_p).sum(-1)


def transferability(entropies: Tensor) -> Tensor:
    """Eq. 3: η from each head's entropy on each target row, [..., K, N]. Never infinite."""
    return 1 / entropies.mean(-1).clamp(min=MIN_ENTROPY)


def source_weights(eta: Tensor) -> Tensor:
    """Eq. 4: w, where the most certain head has weight 1."""
    return eta / eta.amax(-1, keepdim=True)


def ensemble_logits(logits: Tensor, weights: Tensor) -> Tensor:
    """Eq. 5 before its softmax: logits are averaged, not probabilities."""
    return (weights[..., None, None] * logits).mean(-3)


def source_prior(class_counts: Tensor, pooled: bool = False) -> Tensor:
    """Eq. 6: G from counts [K, C]. The authors' code pools the counts instead."""
    if pooled:
        return class_counts.sum(0) / class_counts.sum()
    return (class_counts / class_counts.sum(1, keepdim=True)).mean(0)


def predicted_distribution(predictions: Tensor, classes: int) -> Tensor:
    """Eq. 7: V, the share of the target predicted as each class."""
    return predictions.bincount(minlength=classes) / len(predictions)


def tukey_fence(ratios: Tensor, tukey_lambda: float) -> Tensor:
    """Φ of Eq. 8, with linearly interpolated quartiles."""
    q1, q3 = ratios.quantile(0.25), ratios.quantile(0.75)
    return q3 + tukey_lambda * (q3 - q1)


def label_confidences(
    predicted: Tensor, prior: Tensor, tau: float, phi: str = "fence", tukey_lambda: float = 1.5
) -> Tensor:
    """Eq. 8: δ. `phi` is "fence", "max", or "capped" (the smaller, as in the authors' code).

    A class with G = 0 stays out of Φ and gets τ. With Φ = 0, δ is its limit as Φ falls to 0:
    τ for the classes that are predicted and 0 for the others.
    """
    known = prior > 0
    ratios = predicted[known] / prior[known]
    fence, largest = tukey_fence(ratios, tukey_lambda), ratios.max()
    scale = {"fence": fence, "max": largest, "capped": fence.minimum(largest)}[phi]
    confidences = torch.ones_like(prior)
    confidences[known] = torch.where(ratios > 0, ratios / scale, 0).clamp(max=1)
    return tau * confidences


def select(top: Tensor, predictions: Tensor, thresholds: Tensor, strict: bool = False) -> Tensor:
    """Eq. 9: A, from max p and argmax p. The authors' code compares strictly."""
    return top > thresholds[predictions] if strict else top >= thresholds[predictions]


def target_loss(logits: Tensor, pseudo_labels: Tensor) -> Tensor:
    """Eq. 10 on logits [..., N, C]. A row with pseudo-label -1 has A = 0 and adds nothing."""
    return ((pseudo_labels >= 0) * cross_entropy(logits, pseudo_labels.clamp(min=0))).mean(-1)


def adaptation_loss(on_target: Tensor, on_sources: Tensor) -> Tensor:
    """Eq. 11."""
    return on_target + on_sources


def smooth(old: Tensor, new: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 12, for w and δ alike. α is the share of the target that was selected."""
    return alpha * old + (1 - alpha) * new
