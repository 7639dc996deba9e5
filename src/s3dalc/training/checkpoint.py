"""Where a run stands, saved so that it can go on exactly as if it had never stopped."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from s3dalc import distributed
from s3dalc.settings import Settings
from s3dalc.store import store_root
from s3dalc.tensorfile import load_tensors, nest, save_tensors, unnest

Round = dict[str, Tensor]  # what was recorded at a round's end; each tensor is [R, ...]


@dataclass
class Progress:
    step: int = 0
    round_start: int = 0
    round_end: int = 0
    rounds: list[Round] = field(default_factory=list)


@dataclass
class Checkpoint:
    """`path` is named by a hash of the data, settings and code: no other run can pick it up."""

    path: Path
    seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    @staticmethod
    def named(key: str, settings: Settings) -> "Checkpoint":
        return Checkpoint(store_root() / "checkpoints" / key, settings.checkpoint_seconds)

    def discard(self) -> None:
        if distributed.rank() == 0:
            self.path.unlink(missing_ok=True)

    def is_due(self) -> bool:
        return distributed.rank() == 0 and time.monotonic() - self.saved_at >= self.seconds

    def save(self, state: dict[str, Tensor], progress: Progress) -> None:
        tensors = nest("state.", state)
        for number, recorded in enumerate(progress.rounds):
            tensors |= nest(f"round{number}.", recorded)
        header = [progress.step, progress.round_start, progress.round_end, len(progress.rounds)]
        save_tensors(self.path, tensors, header)
        self.saved_at = time.monotonic()

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> Progress:
        """Fill the tensors of `state` in place, if there is a checkpoint."""
        if not self.path.exists():
            return Progress()
        tensors, (step, start, end, rounds) = load_tensors(self.path)
        for name, tensor in state.items():
            tensor.copy_(tensors[f"state.{name}"])
        return Progress(step, start, end, [unnest(f"round{n}.", tensors) for n in range(rounds)])
