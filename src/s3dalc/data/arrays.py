"""Read rows of features, from memory or from an `.npz` with `x` and optionally `y`."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.core.errors import InputError, listed
from s3dalc.core.room import require_memory
from s3dalc.data.columns import column_names
from s3dalc.data.domain import MAX_ITEMS, Domain
from s3dalc.data.labels import read_labels

MAX_WIDTH = 65_536
MAX_NPZ_BYTES = 32 * 10**9
MAX_MAGNITUDE = 1e15  # squares must stay finite in float32


def read_npz(file: Path) -> Domain:
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_NPZ_BYTES:
            raise ValueError("it unpacks to over 32 GB, the limit")
        require_memory(unpacked, f"reading {file}", "Use fewer rows, or float32.")
        with np.load(file) as stored:
            names = {name.lower(): name for name in stored}
            if "x" not in names:
                raise ValueError(f"it holds {listed(list(stored))}, and no x")
            x, y = (stored[names[name]] if name in names else None for name in "xy")
    except InputError:
        raise
    except Exception as error:  # damage can surface in zipfile, zlib or NumPy's header parser
        raise InputError(
            f"cannot read {file}: {error}. Write it with numpy.savez(file, x=features, y=labels), "
            "with labels as numbers or labels.astype(str)."
        ) from None
    others = [name for key, name in names.items() if key != "x"] if y is None else []
    fault = f"its labels must be named y, and it holds {listed(others)}" if others else ""
    return from_arrays(x, y, file.stem, str(file), fault)


def from_arrays(x: Any, y: Any, name: str, origin: str, fault: str = "") -> Domain:
    features = _as_float32(x, origin)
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
    rows = list(map(str, range(len(features))))
    labels, kind = read_labels(y, len(rows), origin)
    return Domain(
        name, origin, rows, labels, features, column_names(x), label_type=kind, layout_fault=fault
    )


def _as_float32(x: Any, origin: str) -> np.ndarray:
    try:
        if hasattr(x, "toarray"):
            raise TypeError("it is sparse: give x.toarray()")
        refusing = warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning)
        with refusing, np.errstate(over="ignore"):
            features = np.require(x, np.float32, ["C", "E"])
        return np.where(x.mask, np.float32("nan"), features) if np.ma.is_masked(x) else features
    except (ValueError, TypeError, RuntimeError, OverflowError, Warning) as error:
        raise InputError(f"{origin}: x must be a dense table of real numbers ({error}).") from None
