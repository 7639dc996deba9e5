"""Compiled networks in the store. This needs no torch, so one can load while torch is imported."""

import platform
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from s3dalc.core import store

_started: dict[str, Future[Any]] = {}


def load(weights: str, key: str, options: dict[str, Any]) -> Any:
    """OpenVINO's compiled model, or None. `weights` is the SHA-256 of the backbone's file."""
    early = _started.pop(store.key_of(key, options), None)
    if model := (early.result() if early else _imported(key, options)):
        _note_as_latest(weights, key, options)
    return model


def save(model: Any, weights: str, key: str, options: dict[str, Any]) -> None:
    with suppress(OSError):  # prediction needs no store
        with store.new_entry(store.slot_for("compiled", key), sole=True) as file:
            file.write_bytes(model.export_model().getbuffer())
        _note_as_latest(weights, key, options)


def start_loading(weights: str) -> None:
    """Only torch can tell which network is needed. This guesses the same one as last time."""
    if latest := store.recall(_latest(weights)):
        import_module("s3dalc.backbones.runtime")  # imports in two threads could cross
        _started[store.key_of(*latest)] = ThreadPoolExecutor(1).submit(_imported, *latest)


def _imported(key: str, options: dict[str, Any]) -> Any:
    from s3dalc.backbones.runtime import core, ov

    if entry := store.find_entry(store.slot_for("compiled", key)):
        with suppress(OSError, RuntimeError):  # another process has just replaced it
            return core().import_model(ov.tensor_from_file(entry), "CPU", options)
    return None


def _note_as_latest(weights: str, *loaded: Any) -> None:
    with suppress(OSError):
        store.remember(_latest(weights), loaded)


def _latest(weights: str) -> Path:
    return store.slot_for("latest", store.key_of(weights, platform.node()))
