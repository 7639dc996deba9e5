"""Tensors and a JSON header in one safetensors file, written atomically."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from s3dalc.errors import InputError
from s3dalc.store import atomic


def save_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        try:
            save_file(plain, scratch, {"header": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, memory-mapped, and the header."""
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads((file.metadata() or {}).get("header", "null"))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or delete it.") from None


def nest(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def unnest(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name[len(prefix) :]: t for name, t in tensors.items() if name.startswith(prefix)}
