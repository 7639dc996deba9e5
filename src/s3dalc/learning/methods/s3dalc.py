"""S³DA-LC: self-training with label-specific confidences (Algorithm 1 of the paper)."""

from typing import Any

import torch
from torch import Tensor

from s3dalc.config.parsing import FLAG, choice, number, setting
from s3dalc.data.classes import UNLABELLED
from s3dalc.learning import equations
from s3dalc.learning.method import Embedded, Round
from s3dalc.learning.methods.warmup import Unadapted
from s3dalc.learning.model import Model
from s3dalc.learning.task import Task
from s3dalc.learning.view import View


class Thresholded(Unadapted):
    """Select the target rows whose confidence reaches their class's threshold (Eq. 6 to 9)."""

    class Settings(Unadapted.Settings):
        tau: float = setting(0.9, number(0, 1))  # τ, the highest threshold
        tukey_lambda: float = setting(1.5, number(0, 100))  # λ, how far out the fence lies
        phi: str = setting("fence", choice("fence", "max", "capped"))  # Φ of Eq. 8
        fixed_threshold: float | None = setting(None, number(0, 1))  # one μ in place of δ
        prior: str = setting("mean", choice("mean", "pooled"))  # G of Eq. 6
        strict_threshold: bool = setting(False, FLAG)  # > in place of ≥

    settings: Settings
    prior: Tensor  # G, [C]
    thresholds: Tensor  # δ, [C]

    def __init__(self, model: Model, task: Task, settings: Settings) -> None:
        super().__init__(model, task, settings)
        pooled = settings.prior == "pooled"
        self.register_buffer("prior", equations.source_prior(task.class_counts(), pooled))
        self.register_buffer("thresholds", torch.zeros(task.classes))

    def select(self, confidence: Tensor, predictions: Tensor, alpha: Tensor) -> None:
        settings = self.settings
        if settings.fixed_threshold is None:
            predicted = equations.predicted_distribution(predictions, len(self.prior))
            measured = equations.label_confidences(
                predicted, self.prior, settings.tau, settings.phi, settings.tukey_lambda
            )
            self.thresholds = equations.smooth(self.thresholds, measured, alpha)
        else:
            self.thresholds.fill_(settings.fixed_threshold)
        kept = equations.select(confidence, predictions, self.thresholds, settings.strict_threshold)
        if self.answers is not None:  # a guess must not contradict the user
            kept &= (self.answers == UNLABELLED) | (self.answers == predictions)
        self.pseudo_labels = torch.where(kept, predictions, -1)


class S3dalc(Thresholded):
    title = "S³DA-LC"

    class Settings(Thresholded.Settings):
        target_loss: str = setting("ensemble", choice("ensemble", "per_head"))  # Eq. 10's logits
        target_batches: str = setting("all", choice("all", "selected"))  # the rows drawn from

    settings: Settings

    def refresh(self, target: View) -> Round:
        # α is the previous round's. Before the first round it is 0, so nothing is smoothed.
        alpha = (self.pseudo_labels >= 0).float().mean()
        weights = self.model.source_weights
        weights.copy_(equations.smooth(weights, self.measure_weights(target), alpha))
        confidence, predictions = target.predict()
        self.select(confidence, predictions, alpha)
        return {"predictions": predictions, "thresholds": self.thresholds}

    def target_draws(self) -> Tensor | None:
        return self.pseudo_labels >= 0 if self.settings.target_batches == "selected" else None

    def target_loss(self, batch: Embedded) -> Tensor:
        pseudo_labels = self.pseudo_labels[..., batch.target_rows]
        if self.settings.target_loss == "per_head":
            logits = self.model.heads(batch.target)
            return equations.target_loss(logits, pseudo_labels.unsqueeze(-2)).mean(-1)
        return equations.target_loss(self.model.logits(batch.target), pseudo_labels)

    @classmethod
    def stacks_over(cls, settings: Any) -> tuple[str, ...]:
        """Thresholds only mask the loss. A subclass may do more with them, and trains alone."""
        if cls is not S3dalc or settings.target_batches != "all":
            return ()
        return "tau", "tukey_lambda", "phi", "fixed_threshold", "weigh_sources"
