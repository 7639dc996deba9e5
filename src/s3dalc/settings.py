"""Every setting of one run, with its default and its valid values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from s3dalc.methods import METHODS
from s3dalc.parsing import FLAG, TEXT, choice, number, parse_fields, setting, whole

FROM_DATA: Any = None  # filled in by `Settings.sized`
ROUNDS = 20
MAX_STEPS = 10**7


@dataclass(frozen=True)
class Settings:
    method: str = setting("s3dalc_plus", choice(*METHODS))
    seed: int = setting(0, whole(0, 2**32 - 1))
    recipe: str = setting("default", choice("default", "paper"))

    backbone: str = setting("vit_small_patch14_dinov2.lvd142m", TEXT)
    trainable: str | int = setting("none", choice("none", "all") | whole(1, 1000))
    image_size: int | None = setting(None, whole(16, 1024))
    bit_depth: int | None = setting(None, whole(8, 16))
    neck: str = setting("simple", choice("simple", "paper"))
    neck_width: int = setting(FROM_DATA, whole(2, 8192))
    dropout: float = setting(FROM_DATA, number(0, 0.95))

    lr: float = setting(1e-3, number(1e-12, 10))
    backbone_lr: float = setting(3e-5, number(0, 10))
    adapt_lr_factor: float = setting(0.3, number(1e-6, 100))
    weight_decay: float = setting(5e-4, number(0, 1))
    batch_size: int = setting(32, whole(2, 8192))
    warmup_steps: int = setting(FROM_DATA, whole(1, MAX_STEPS))
    adapt_steps: int = setting(FROM_DATA, whole(1, MAX_STEPS))
    round_steps: int | str = setting(FROM_DATA, choice("epoch") | whole(1, MAX_STEPS))
    augment: str = setting("light", choice("none", "light", "paper"))

    tau: float = setting(0.9, number(0, 1))
    tukey_lambda: float = setting(1.5, number(0, 100))
    phi: str = setting("fence", choice("fence", "max", "capped"))
    fixed_threshold: float | None = setting(None, number(0, 1))
    weigh_sources: bool = setting(True, FLAG)
    prior: str = setting("mean", choice("mean", "pooled"))
    strict_threshold: bool = setting(False, FLAG)
    target_loss: str = setting("ensemble", choice("ensemble", "per_head"))
    target_batches: str = setting("all", choice("all", "selected"))
    baseline_weight: float | None = setting(None, number(0, 1e6))

    skip_unreadable: bool = setting(False, FLAG)
    device: str = setting("auto", choice("cuda", "mps", "cpu"))
    precision: str = setting("auto", choice("fp32", "bf16"))
    compile: bool | None = setting(None, FLAG)
    cache_gb: float = setting(8.0, number(0, 10**4))
    checkpoint_seconds: float = setting(60.0, number(0, 10**6))

    def sized(self, sources: Sequence[int], target: int, classes: int, width: int) -> "Settings":
        """Fill in what follows the data: rows per domain, classes and the feature width."""
        adapt_steps = self.adapt_steps or self._steps_for(target)
        from_data = {
            "neck_width": 128 if classes <= 20 else 256,
            "dropout": 0.0 if self.neck == "paper" or width < 16 else min(0.5, width / 512),
            "warmup_steps": self._steps_for(max(sources)),
            "adapt_steps": adapt_steps,
            "round_steps": -(-adapt_steps // ROUNDS),
        }
        unset: dict[str, Any] = {k: v for k, v in from_data.items() if getattr(self, k) is None}
        return replace(self, **unset)

    def _steps_for(self, rows: int) -> int:
        """Four epochs; on large data, where fewer are enough, one epoch and 2,000 steps."""
        return max(300, min(4 * rows // self.batch_size, 2000 + rows // self.batch_size))


# What the authors' code does. Each benchmark's file adds its batch size and steps.
PAPER_RECIPE = {
    "method": "s3dalc",
    "backbone": "resnet50.tv2_in1k",
    "trainable": "all",
    "neck": "paper",
    "neck_width": 256,
    "lr": 1e-5,
    "backbone_lr": 1e-6,
    "adapt_lr_factor": 1.0,
    "warmup_steps": 1000,
    "adapt_steps": 9000,
    "round_steps": "epoch",
    "augment": "paper",
    "phi": "capped",
    "prior": "pooled",
    "strict_threshold": True,
    "target_loss": "per_head",
    "target_batches": "selected",
}


def resolve(given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Settings:
    """What the user gave wins over a dataset's defaults, and those over the recipe."""
    chosen = parse_fields(Settings, defaults or {}) | parse_fields(Settings, given)
    recipe: dict[str, Any] = PAPER_RECIPE if chosen.get("recipe") == "paper" else {}
    return Settings(**(recipe | chosen))
