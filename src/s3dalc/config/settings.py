"""The settings that every method has, grouped by what they decide. A method adds its own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from s3dalc.config.parsing import FLAG, NAME, TEXT, Group, choice, number, setting, whole

FROM_DATA: Any = None  # filled in by `Settings.sized`
ROUNDS, FEWEST_STEPS = 20, 300
STEPS = whole(1, 10**7)


class Machine(Group):
    """How the work is done. None of these makes a finished run due again."""

    device: str = setting("auto", choice("cuda", "mps", "cpu"))  # the first that works
    compile: bool | None = setting(None, FLAG)  # by default, for long fine-tuning on a GPU
    cache_gb: float = setting(8.0, number(0, 10**4))  # the most pixels or activations to hold
    checkpoint_seconds: float = setting(60.0, number(0, 10**6))  # between checkpoints
    skip_unreadable: bool = setting(False, FLAG)  # leave broken images out, in place of stopping


class Encoding(Group):
    """What decides the features."""

    recipe: str = setting("default", choice("default", "paper"))  # a set of other defaults
    backbone: str = setting("timm/ViT-B-16-SigLIP", TEXT)  # or `fast`, a timm name or a file
    trainable: str | int = setting("none", choice("none", "all") | whole(1, 1000))  # last blocks
    image_size: int | None = setting(None, whole(16, 1024))  # the side, in pixels
    bit_depth: int | None = setting(None, whole(8, 16))  # the bits in use in 16-bit images
    resize: str = setting("bicubic", choice("bicubic", "bilinear"))  # Pillow's filter
    precision: str = setting("auto", choice("fp32", "bf16", "int8"))  # of the backbone


class Warmup(Group):
    """What decides a warm-up, and so the run that follows it."""

    seed: int = setting(0, whole(0, 2**32 - 1))  # of the weights, the batches and dropout
    neck: str = setting("simple", choice("simple", "paper"))  # one layer, or the authors' four
    neck_width: int = setting(FROM_DATA, whole(2, 8192))  # of its output
    dropout: float = setting(FROM_DATA, number(0, 0.95))  # on the features
    lr: float = setting(1e-3, number(1e-12, 10))  # of the neck and heads
    weight_decay: float = setting(5e-4, number(0, 1))  # Adam's L2 penalty
    batch_size: int = setting(32, whole(2, 8192))  # rows from each domain
    warmup_steps: int = setting(FROM_DATA, STEPS)  # on the sources alone
    keep_optimiser: bool = setting(False, FLAG)  # adaptation goes on with the warm-up's Adam


class FineTuning(Group):
    """These count only if part of the backbone is trained."""

    backbone_lr: float | None = setting(None, number(0, 10))  # by default, to suit the weights
    depth_decay: float = setting(0.7, number(0, 1))  # a rate, over that four layers higher up
    tune_warmup: bool = setting(False, FLAG)  # or else the backbone trains only in adaptation
    schedule: str = setting("cosine", choice("cosine", "constant"))  # of the rates, in each phase
    augment: str = setting("light", choice("none", "light", "paper"))  # with trainable=all


class Adaptation(Group):
    """These count for every method but `warmup`."""

    adapt_lr_factor: float = setting(0.3, number(1e-6, 100))  # multiplies both learning rates
    adapt_steps: int = setting(FROM_DATA, STEPS)  # after the warm-up
    round_steps: int | str = setting(FROM_DATA, choice("epoch") | STEPS)  # between refreshes
    score_steps: int | None = setting(None, STEPS)  # between the oracle's candidates (each round)


class Settings(Adaptation, FineTuning, Warmup, Encoding, Machine):
    method: str = setting("s3dalc_plus", NAME)  # a file in learning/methods
    reject: bool = setting(False, FLAG)  # label items of no known class `unknown`

    def of_warmup(self) -> dict[str, Any]:
        tuned = FineTuning.names() if self.trainable != "none" else []
        return {name: getattr(self, name) for name in ("trainable", *Warmup.names(), *tuned)}

    def of_run(self) -> dict[str, Any]:
        """What decides a run, besides its features. A field counts unless a group excuses it."""
        excused = {*Machine.names(), *Encoding.names(), *FineTuning.names()}
        excused.update(Adaptation.names() if self.method == "warmup" else [])
        return self.of_warmup() | {n: getattr(self, n) for n in self.names() if n not in excused}

    def sized(self, sources: Sequence[int], target: int, classes: int, width: int) -> Self:
        """Fill in what follows the data: rows per domain, classes and the feature width."""
        fewest = FEWEST_STEPS
        if self.trainable != "none":  # a step is then costly, and a tiny target needs fewer
            fewest = min(fewest, max(100, 50 * target // self.batch_size))
        adapt_steps = self.adapt_steps or self._steps_for(target, fewest)
        from_data = {
            "neck_width": 128 if classes <= 20 else 256,
            "dropout": 0.0 if self.neck == "paper" or width < 16 else min(0.5, width / 512),
            "warmup_steps": self._steps_for(max(sources), FEWEST_STEPS),
            "adapt_steps": adapt_steps,
            "round_steps": math.ceil(adapt_steps / ROUNDS),
        }
        unset: dict[str, Any] = {k: v for k, v in from_data.items() if getattr(self, k) is None}
        return replace(self, **unset)

    def _steps_for(self, rows: int, fewest: int) -> int:
        """Four epochs; on large data, where fewer are enough, one epoch and 2,000 steps."""
        return max(fewest, min(4 * rows // self.batch_size, 2000 + rows // self.batch_size))


# What the authors' code does. Each benchmark's file adds its batch size and steps.
PAPER_RECIPE = {
    "method": "s3dalc",
    "backbone": "resnet50.tv2_in1k",
    "trainable": "all",
    "resize": "bilinear",
    "precision": "fp32",
    "neck": "paper",
    "neck_width": 256,
    "lr": 1e-5,
    "backbone_lr": 1e-6,
    "depth_decay": 1.0,
    "tune_warmup": True,
    "schedule": "constant",
    "keep_optimiser": True,
    "adapt_lr_factor": 1.0,
    "warmup_steps": 1000,
    "adapt_steps": 9000,
    "round_steps": "epoch",
    "score_steps": 100,
    "augment": "paper",
    "phi": "capped",
    "prior": "pooled",
    "strict_threshold": True,
    "target_loss": "per_head",
    "target_batches": "selected",
}


def read_settings[Some: Settings](kind: type[Some], given: Mapping[str, Any]) -> Some:
    """What is given wins over the recipe. Names that `kind` lacks are other methods' settings."""
    chosen = kind.parse(given)
    return kind(**(kind.parse(PAPER_RECIPE) if chosen.get("recipe") == "paper" else {}) | chosen)
