"""Where a run stands, saved so that it can go on exactly as if it had never stopped."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from s3dalc import distributed
from s3dalc.settings import Settings
from s3dalc.store import drop, entries, find_entry, new_entry, store_root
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
    """`slot` is named by a hash of the data, settings and code: no other run can pick it up."""

    slot: Path
    seconds: float
    keeps_end: bool = False  # for a run whose results may yet fail to be written
    saved_at: float = field(default_factory=time.monotonic)

    @staticmethod
    def named(key: str, settings: Settings, keeps_end: bool = False) -> "Checkpoint":
        slot = store_root() / "checkpoints" / key
        return Checkpoint(slot, settings.checkpoint_seconds, keeps_end)

    def discard(self) -> None:
        if distributed.rank() == 0:
            for entry in entries(self.slot):
                drop(entry)
            with suppress(OSError):  # another process may be saving the same run
                self.slot.rmdir()

    def is_due(self) -> bool:
        return distributed.rank() == 0 and time.monotonic() - self.saved_at >= self.seconds

    def save(self, state: dict[str, Tensor], progress: Progress) -> None:
        tensors = nest("state.", state)
        for number, recorded in enumerate(progress.rounds):
            tensors |= nest(f"round{number}.", recorded)
        header = [progress.step, progress.round_start, progress.round_end, len(progress.rounds)]
        with new_entry(self.slot, sole=True) as file:
            save_tensors(file, tensors, header)
        self.saved_at = time.monotonic()

    def save_end(self, state: dict[str, Tensor], progress: Progress) -> None:
        if self.keeps_end and distributed.rank() == 0:
            with suppress(OSError):  # a full store must not cost the finished run
                self.save(state, progress)

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> Progress:
        """Fill the tensors of `state` in place, if there is a checkpoint."""
        if not (file := find_entry(self.slot)):
            return Progress()
        tensors, (step, start, end, count) = load_tensors(file)
        for name, tensor in state.items():
            tensor.copy_(tensors.pop(f"state.{name}"))
        # Copies, because Windows cannot delete a file that is still mapped.
        copies = {name: tensor.clone() for name, tensor in tensors.items()}
        return Progress(step, start, end, [unnest(f"round{n}.", copies) for n in range(count)])
