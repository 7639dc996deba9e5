"""A method that owns all that a method can. The tests add it to the package as `owning`."""

import torch
from torch import nn

from s3dalc.learning.batches import shuffled_passes
from s3dalc.learning.method import Method
from s3dalc.learning.model import Model


class Student(Model):
    def extend(self):
        hidden = self.settings.student_width
        first, last = (
            nn.Linear(self.shape.neck_width, hidden),
            nn.Linear(hidden, self.shape.classes),
        )
        self.student = nn.Sequential(first, nn.Dropout(0.2), last)

    def logits(self, embeddings):
        return self.student(embeddings)


class Owning(Method):
    network = Student

    class Settings(Method.Settings):
        student_width: int = 16

    def __init__(self, model, task, settings):
        super().__init__(model, task, settings)
        self.critic = nn.Linear(model.shape.neck_width, 1)
        self.critic_optimiser = torch.optim.SGD(self.critic.parameters(), 0.1, momentum=0.9)
        self.register_buffer("history", None)
        self.steps_taken = 0

    def refresh(self, target):
        latest = target.embeddings.mean()[None]
        self.history = latest if self.history is None else torch.cat([self.history, latest])

    def draw(self, rng, shape):
        """Only the first half of the target."""
        half = self.target_pool()[: len(self.task.target) // 2]
        return [*super().draw(rng, shape)[:-1], shuffled_passes(half, shape, rng)]

    def step(self, batch):
        assert batch.target_rows.max() < len(self.task.target) // 2
        self.steps_taken += 1
        embedded = self.embed(batch)
        gap = self.critic(embedded.target.detach()).square().mean()
        self.descend(gap / 100, self.critic_optimiser)
        on_target = self.critic(embedded.target).square().mean() * self.history.abs().sum()
        logits = self.model.logits(embedded.sources.flatten(0, 1))
        on_sources = nn.functional.cross_entropy(logits, embedded.labels.flatten())
        self.descend(on_target / self.steps_taken + on_sources, self.optimiser)
        return torch.stack([on_target, on_sources])
