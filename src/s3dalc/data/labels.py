"""What a label is, wherever it came from: its name, its type, and when it is missing."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np

from s3dalc.core.errors import InputError
from s3dalc.data.domain import Domain

# How pandas, R, databases and spreadsheets write "no value". "none" and "Na" are often classes.
MISSING_WORD = re.compile(
    r"\s*(NA|None|NaT|-?inf|\?|#[A-Z/0]{3,5}[!?]|(?i:#?n/a|-?nan|null|<na>|unlabell?ed))?\s*"
)
MISSING_NUMBERS = {"-1", "-99", "-100", "-999", "-9999"}
LABEL_FROM_NAME: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda name: name == "True",
}


def name_key(name: str) -> str:
    """A name without case, spaces, `_`, `-` and idle zeros. "-1", "1-1" and "11" differ."""
    folded = _as_integer(unicodedata.normalize("NFC", name).casefold().strip())
    folded = re.sub(r"(?<![\d.,])0+(?=\d)", "", folded)
    sign = "-" if re.match(r"-\d", folded) else ""
    return sign + re.sub(r"[\s_-]+", "", re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", folded)) or folded


def _as_integer(name: str) -> str:
    """1.0 and 1.00e+00 are how spreadsheets and NumPy may save 1."""
    if re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?(e[+-]\d\d)?", name):
        number = Decimal(name)
        return str(int(number)) if number == int(number) else name
    return name


def label_keys(domain: Domain) -> set[str]:
    return {name_key(label) for label in set(domain.labels) if label}


def read_labels(given: Any, rows: int, origin: str) -> tuple[list[str], str]:
    """Each label's name, and the type that they share."""
    if given is None:
        return [""] * rows, "str"
    try:
        labels = np.asanyarray(given, dtype=object if isinstance(given, list | tuple) else None)
        values = (labels.astype(str) if labels.dtype.kind in "mM" else labels).ravel().tolist()
        distinct = {value: _plain(value) for value in set(values)}
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin}: y must hold one number or name per row ({error}).") from None
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{origin}: y has shape {labels.shape}; expected ({rows},), one per row.")
    names = {value: _name(plain) for value, plain in distinct.items()}
    present = (distinct[value] for value, name in names.items() if not MISSING_WORD.fullmatch(name))
    types = set(map(_type_of, present))
    return [names[value] for value in values], shared_type(types, names.values())


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        raise TypeError(f"found {value}")
    return value.item() if hasattr(value, "item") else value


def _type_of(value: Any) -> str:
    return next((kind.__name__ for kind in (bool, int, float) if isinstance(value, kind)), "str")


def _name(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def shared_type(types: set[str], names: Collection[str]) -> str:
    if types == {"int", "float"}:
        fractions = any(re.search(r"\d[.e]", name) for name in names)
        return "float" if fractions else "int"
    return min(types) if len(types) == 1 else "str"


def real_classes(sources: Sequence[Domain]) -> set[str]:
    """The keys of the labels that are classes, and not marks of a missing label."""
    real: set[str] = set()
    marks: set[str] = set()
    for source in sources:
        doubtful = _marks(source)
        real |= {name_key(label) for label in set(source.labels) - doubtful}
        marks |= set(map(name_key, doubtful))
    numbers = [float(key) for key in real if re.fullmatch(r"-?\d+(\.\d+)?", key)]
    counted_up = len(numbers) > 1 and min(numbers) in (0, 1) and all(map(float.is_integer, numbers))
    # -1 is a class beside only 1, or among other measurements.
    return real if counted_up or not numbers else real | (marks & MISSING_NUMBERS)


def without_missing(domain: Domain, classes: set[str]) -> tuple[Domain, list[str]]:
    """The domain with "" for each missing label, and how those were spelt."""
    missing = sorted(label for label in _marks(domain) if label and name_key(label) not in classes)
    return domain.renamed(dict.fromkeys(missing, "")), missing


def _marks(domain: Domain) -> set[str]:
    """Labels that may mean "missing". One that names its image's folder does not."""
    return {
        label
        for label in set(domain.labels)
        if (MISSING_WORD.fullmatch(label) or name_key(label) in MISSING_NUMBERS)
        and label not in PurePath(domain.paths[domain.labels.index(label)]).parts[:-1]
    }
