"""Tensors and a JSON header in one safetensors file, written atomically."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from s3dalc.core.errors import InputError
from s3dalc.core.files import atomic


def save_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode  # safetensors would let only the owner read it
        scratch.unlink()
        try:
            save_file(plain, scratch, {"header": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(f"cannot write {path.name}: {error}") from None
        with suppress(PermissionError):  # some file systems have no modes
            scratch.chmod(usual_mode)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        with safe_open(path, "pt") as file:
            yield file, json.loads((file.metadata() or {}).get("header", "null"))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or delete it.") from None


def load_header(path: Path) -> Any:
    with _opened(path) as (_, header):
        return header


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, memory-mapped, and the header."""
    with _opened(path) as (file, header):
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118
