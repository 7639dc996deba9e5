"""S³DA-LC+: the paper's heads and thresholds, on the probabilities of a shift-aware teacher."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from s3dalc.core import distributed
from s3dalc.learning.method import Embedded, Round
from s3dalc.learning.methods.s3dalc import Thresholded
from s3dalc.learning.methods.s3dalc_plus.teacher import SourceClasses, teach
from s3dalc.learning.model import Model
from s3dalc.learning.task import Source, Task
from s3dalc.learning.view import View

TEACHER_WIDTH = 256
FEWEST_FEATURES = 64
PART_ROWS, PART_ROWS_PER_CLASS = 20_000, 80
ROWS_PER_SOURCE_CLASS = 100
ROWS_FOR_COMPONENTS = 1024  # of the target, and of all sources together
BALANCE = 0.5  # a class is drawn in proportion to its size to the power 1 − BALANCE


class S3dalcPlus(Thresholded):
    title = "S³DA-LC+"
    taught: Tensor  # the teacher's probabilities, [N, C]

    def __init__(self, model: Model, task: Task, settings: Thresholded.Settings) -> None:
        super().__init__(model, task, settings)
        self.register_buffer(
            "taught", torch.zeros(len(task.target), task.classes, dtype=torch.half)
        )

    @staticmethod
    def memory_needed(rows: int, classes: int) -> int:
        """`taught`, and the teacher's tables over one part and over pairs of classes."""
        return classes * (2 * rows + 56 * (rows // _parts(rows, classes)) + 24 * classes)

    def refresh(self, target: View) -> Round:
        weights = self.measure_weights(target)
        # The weights get a mean of 1. With a maximum of 1, the ensemble would be less sure.
        self.model.source_weights.copy_(weights / weights.mean())
        if not self.taught[0].any():  # asked again, the teacher would amplify its own mistakes
            self.ask_teacher(target)
            distributed.copy_from_first([self.taught])
            confidence, labels = self.taught.max(1)
            self.select(confidence.float(), labels, alpha=self.prior.new_zeros(()))
        return {"thresholds": self.thresholds}

    def ask_teacher(self, target: View) -> None:
        """On the CPU: it runs once, and not every device has its operations."""
        model, task = self.model, self.task
        samples = [_sample_classes(source) for source in task.sources]
        describe = self._description(samples)
        classes = SourceClasses.measure(
            [(model.map_rows(describe, s.rows).cpu(), s.labels) for s in samples], task.classes
        )
        # A large target is taught in interleaved parts, so that memory stays flat.
        parts = _parts(len(task.target), task.classes)
        for rows in (slice(start, None, parts) for start in range(parts)):
            part = target.keep(rows)
            p = part.probabilities().cpu()
            features = model.map_rows(describe, task.target.keep(rows)).cpu()
            q = teach(features, part.embeddings.cpu(), p, classes, self.prior.cpu())
            self.taught[rows] = q.to(self.taught)

    def _description(self, samples: list[Source]) -> Callable[[Tensor], Tensor]:
        """What the teacher sees of an input: the main components of the backbone's features."""
        model = self.model
        if model.shape.width < FEWEST_FEATURES:  # cosines mean little there; the neck widens them
            return model.embed
        if model.shape.width <= TEACHER_WIDTH:
            return model.features
        seen = [s.rows.sample(math.ceil(ROWS_FOR_COMPONENTS / len(samples))) for s in samples]
        seen.append(self.task.target.sample(ROWS_FOR_COMPONENTS))
        parts = [model.map_rows(model.features, rows).cpu() for rows in seen]
        components = _main_components(torch.cat(parts)).to(model.hardware.device)
        return lambda inputs: model.features(inputs) @ components

    def target_draws(self) -> Tensor:
        labels = self.pseudo_labels
        sizes = (labels + 1).bincount(minlength=2).float()  # the unselected are counted first
        return (labels >= 0) * (2 * (sizes[1:].max() / sizes[labels + 1]) ** BALANCE).round()

    def target_loss(self, batch: Embedded) -> Tensor:
        """Eq. 10 for each head, against the teacher's probabilities in place of their argmax."""
        log_p, rows = self.model.heads(batch.target).log_softmax(-1), batch.target_rows
        cross_entropy = -(self.taught[rows] * log_p).sum(-1)
        return ((self.pseudo_labels[rows] >= 0) * cross_entropy).mean()


def _parts(rows: int, classes: int) -> int:
    return math.ceil(rows / max(PART_ROWS, PART_ROWS_PER_CLASS * classes))


def _sample_classes(source: Source) -> Source:
    shuffled = torch.randperm(len(source.labels), generator=torch.Generator().manual_seed(0))
    by_class = shuffled[source.labels[shuffled].argsort(stable=True)]
    parts = by_class.split(source.labels.bincount().tolist())
    kept = torch.cat([part[:ROWS_PER_SOURCE_CLASS] for part in parts])
    return Source(source.rows.keep(kept), source.labels[kept])


def _main_components(rows: Tensor) -> Tensor:
    """An orthonormal basis [D, TEACHER_WIDTH] by subspace iteration, with its own random draws."""
    basis = torch.randn(rows.shape[1], TEACHER_WIDTH, generator=torch.Generator().manual_seed(0))
    for _ in range(2):
        basis = torch.linalg.qr(rows.T @ (rows @ basis)).Q
    return basis
