"""Read rows of features, from memory or from an `.npz` with `x` and optionally `y`."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.data.domain import Domain
from s3dalc.data.folders import MAX_ITEMS
from s3dalc.errors import InputError, listed

MAX_WIDTH = 65_536
MAX_NPZ_BYTES = 32 * 10**9
MAX_MAGNITUDE = 1e15  # squares must stay finite in float32
LABEL_TYPES = {"i": "int", "u": "int", "f": "float", "b": "bool"}


def read_npz(file: Path) -> Domain:
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_NPZ_BYTES:
            raise ValueError("it unpacks to over 32 GB, the limit")
        with np.load(file) as stored:
            names = {name.lower(): name for name in stored}
            if "x" not in names:
                raise ValueError(f"it holds {listed(list(stored))}, and no x")
            x, y = (stored[names[name]] if name in names else None for name in "xy")
    except (ValueError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(
            f"cannot read {file}: {error}. Write it with numpy.savez(file, x=features, y=labels), "
            "with labels as numbers or labels.astype(str)."
        ) from None
    return from_arrays(x, y, file.stem, str(file))


def from_arrays(x: Any, y: Any, name: str, origin: str) -> Domain:
    try:
        with np.errstate(over="ignore"):
            features = np.ascontiguousarray(x, dtype=np.float32)
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin}: x must be a dense table of numbers ({error}).") from None
    if features.ndim != 2 or not features.size:
        raise InputError(f"{origin}: x has shape {features.shape}; expected (rows, features).")
    if len(features) > MAX_ITEMS or features.shape[1] > MAX_WIDTH:
        raise InputError(
            f"{origin}: x has shape {features.shape}; the limit is ({MAX_ITEMS}, {MAX_WIDTH})."
        )
    usable = (features.max(1) < MAX_MAGNITUDE) & (features.min(1) > -MAX_MAGNITUDE)
    if not usable.all():
        raise InputError(
            f"{origin}: x has NaN, infinite or huge values in rows "
            f"{listed(np.flatnonzero(~usable).tolist())}. Fill or remove them."
        )
    labels = [""] * len(features) if y is None else _label_names(y, len(features), origin)
    rows = list(map(str, range(len(features))))
    label_type = LABEL_TYPES.get(np.asarray(y).dtype.kind, "str")
    return Domain(name, origin, rows, labels, features, label_type=label_type)


def _label_names(y: Any, rows: int, origin: str) -> list[str]:
    labels = np.asarray(y)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{origin}: y has shape {labels.shape}; expected ({rows},), one per row.")
    values = labels.ravel().tolist()
    names = {value: label_name(value) for value in set(values)}
    return [names[value] for value in values]


def label_name(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)
