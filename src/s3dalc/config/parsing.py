"""Turn what users type in YAML, on the command line or in Python into checked values."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform, get_type_hints

from s3dalc.core.errors import InputError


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
NAME = Kind("a method's name", lambda given: str(given).lower())
BY_TYPE = {bool: FLAG, int: whole(-(10**9), 10**9), float: number(-1e30, 1e30), str: TEXT}


def setting(default: Any, kind: Kind) -> Any:
    return field(default=default, metadata={"kind": kind})


@dataclass_transform(frozen_default=True)
class Group:
    """Each subclass is a frozen dataclass. A field with a plain default takes any of its type."""

    _kinds: ClassVar[dict[str, Kind]]

    def __init_subclass__(cls) -> None:
        cls._kinds, types = {}, get_type_hints(cls)
        for entry in fields(dataclass(frozen=True)(cls)):  # type: ignore[arg-type]
            if not (kind := entry.metadata.get("kind") or BY_TYPE.get(types[entry.name])):
                raise TypeError(f"declare {entry.name} as setting(default, kind)")
            cls._kinds[entry.name] = kind

    @classmethod
    def names(cls) -> list[str]:
        return list(cls._kinds)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The checked values that were given for this group's fields."""
        parsed, chosen = {}, without_auto(given)
        for name, kind in cls._kinds.items():
            if name in chosen:
                try:
                    parsed[name] = kind.parse(chosen[name])
                except (ValueError, TypeError):
                    raise InputError(
                        f"{name} is {chosen[name]!r}; expected {kind.expected}."
                    ) from None
        return parsed


def without_auto(given: Mapping[str, Any]) -> dict[str, Any]:
    """`auto` and null both ask for the default."""
    return {name: value for name, value in given.items() if value is not None and value != "auto"}


def as_typed(value: Any) -> str:
    """A value as it is written after `-S name=`."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    if isinstance(value, float):
        return f"{value:.12g}"
    return "auto" if value is None else str(value).lower() if type(value) is bool else str(value)


def refuse_unknown(given: Iterable[str], valid: list[str]) -> None:
    if unknown := [str(name) for name in given if name not in valid]:
        raise InputError(
            f"unknown parameter {', '.join(unknown)}. Choose from: {', '.join(sorted(valid))}."
        )
