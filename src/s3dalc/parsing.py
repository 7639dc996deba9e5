"""Turn what users type in YAML, on the command line or in Python into checked values."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from s3dalc.errors import InputError


@dataclass(frozen=True)
class Kind:
    expected: str  # for the error message
    convert: Callable[[Any], Any]
    accepts: Callable[[Any], bool] = lambda _: True

    def parse(self, given: Any) -> Any:
        value = self.convert(given)
        if not self.accepts(value):
            raise ValueError(given)
        return value

    def __or__(self, other: "Kind") -> "Kind":
        def either(given: Any) -> Any:
            with suppress(ValueError, TypeError):
                return self.parse(given)
            return other.parse(given)

        return Kind(f"{self.expected}, or {other.expected}", either)


def number(low: float, high: float) -> Kind:
    return Kind(f"a number from {low:g} to {high:g}", _float, lambda value: low <= value <= high)


def whole(low: int, high: int) -> Kind:
    return Kind(f"a whole number from {low} to {high}", _int, lambda value: low <= value <= high)


def _float(given: Any) -> float:
    return float(str(given))  # through text, so that "1e-5" is a number and True is not


def _int(given: Any) -> int:
    if not _float(given).is_integer():
        raise ValueError(given)
    return int(_float(given))


def choice(*options: str) -> Kind:
    return Kind(f"one of {', '.join(options)}", lambda v: str(v).lower(), options.__contains__)


def list_of(kind: Kind, least: int = 1) -> Kind:
    def convert(given: Any) -> tuple[Any, ...]:
        if isinstance(given, str):
            given = [part.strip() for part in given.strip("[]").split(",") if part.strip()]
        items = given if isinstance(given, list | tuple) else [given]
        return tuple(dict.fromkeys(map(kind.parse, items)))

    expected = f"a list of {least} to 100 items, each {kind.expected}"
    return Kind(expected, convert, lambda items: least <= len(items) <= 100)


FLAG = Kind("true or false", lambda given: choice("true", "false").parse(given) == "true")
TEXT = Kind("a name or path", lambda v: str(v) if isinstance(v, int) else os.fspath(v), bool)


def setting(default: Any, kind: Kind) -> Any:
    return field(default=default, metadata={"kind": kind})


def names_of(settings: Any) -> list[str]:
    return [entry.name for entry in fields(settings)]


def refuse_unknown(given: Iterable[str], valid: list[str]) -> None:
    if unknown := [str(name) for name in given if name not in valid]:
        raise InputError(
            f"unknown parameter {', '.join(unknown)}. Choose from: {', '.join(sorted(valid))}."
        )


def parse_fields(settings: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The values that were really given for a dataclass's fields: `auto` and null are left out."""
    refuse_unknown(given, names_of(settings))
    parsed = {}
    for entry in fields(settings):
        value, kind = given.get(entry.name), entry.metadata["kind"]
        if value is not None and value != "auto":
            try:
                parsed[entry.name] = kind.parse(value)
            except (ValueError, TypeError):
                raise InputError(f"{entry.name} is {value!r}; expected {kind.expected}.") from None
    return parsed
