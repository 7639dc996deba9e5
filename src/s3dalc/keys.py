"""What decides a warm-up and a run. Stored results and checkpoints are named by its hash."""

from typing import Any

from s3dalc.methods import METHODS
from s3dalc.settings import Settings
from s3dalc.store import code_key, key_of

TRAINING_CODE = ("equations.py", "model.py", "layers.py", "scaling.py", "task.py", "backbone.py",
                 "training/*.py", "methods/base.py", "methods/warmup.py")  # fmt: skip
WARMUP_SETTINGS = ("seed", "trainable", "neck", "neck_width", "dropout", "lr", "weight_decay",
                   "batch_size", "warmup_steps")  # fmt: skip
FINE_TUNING_SETTINGS = ("backbone_lr", "augment")
ADAPTATION_SETTINGS = ("adapt_lr_factor", "adapt_steps", "round_steps")
REPLACED_BY_FIXED_THRESHOLD = ("tau", "tukey_lambda", "phi")


def warmup_settings(settings: Settings) -> dict[str, Any]:
    names = WARMUP_SETTINGS + (FINE_TUNING_SETTINGS if settings.trainable != "none" else ())
    return {name: getattr(settings, name) for name in names}


def run_settings(settings: Settings) -> dict[str, Any]:
    """The settings that this run's method really reads."""
    names = ["method", *METHODS[settings.method].reads]
    if settings.method != "warmup":
        names += ADAPTATION_SETTINGS
    if settings.fixed_threshold is not None:
        names = [name for name in names if name not in REPLACED_BY_FIXED_THRESHOLD]
    return warmup_settings(settings) | {name: getattr(settings, name) for name in names}


def warmup_key(settings: Settings, sources: Any) -> str:
    entry = METHODS[settings.method]
    heads = [entry.heads, entry.shared_heads]
    return key_of(sources, heads, warmup_settings(settings), code_key(*TRAINING_CODE))


def run_key(settings: Settings, warmup: str, target: Any) -> str:
    entry = METHODS[settings.method]
    modules = [entry.location.partition(":")[0], *entry.builds_on]
    code = code_key(*(f"methods/{module}.py" for module in modules))
    return key_of(warmup, target, run_settings(settings), code)
