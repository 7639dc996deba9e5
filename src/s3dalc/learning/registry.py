"""Find methods by name, and read settings for them. Only loading a method imports torch."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from s3dalc.config.parsing import refuse_unknown, without_auto
from s3dalc.config.settings import Settings, read_settings
from s3dalc.core.code import METHODS
from s3dalc.core.errors import InputError

if TYPE_CHECKING:
    from s3dalc.learning.method import Method


def method_names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules([METHODS]) if found.name[0] != "_"]


def require_method(name: str) -> None:
    if name not in method_names():
        raise InputError(f"method is {name!r}; expected one of {', '.join(method_names())}.")


@cache
def method_class(name: str) -> type["Method"]:
    """The last `Method` that the module defines. Any before it are its bases."""
    from s3dalc.learning.method import Method

    require_method(name)
    module = import_module(f"s3dalc.learning.methods.{name}")
    for value in reversed(vars(module).values()):
        is_method = isinstance(value, type) and issubclass(value, Method)
        if is_method and value.__module__.startswith(module.__name__):
            return value
    raise InputError(f"{module.__file__} defines no Method. If it is a helper, name it _{name}.")


def method_title(name: str) -> str:
    """A title is not inherited, or a new method would be shown under its parent's."""
    return vars(method_class(name)).get("title", name)


def setting_names() -> list[str]:
    return sorted({n for method in method_names() for n in method_class(method).Settings.names()})


def check_settings(given: Mapping[str, Any]) -> Settings:
    """Check every name and value. Returns the settings that all methods have."""
    general = read_settings(Settings, given)
    require_method(general.method)
    if others := {name: value for name, value in given.items() if name not in Settings.names()}:
        refuse_unknown(others, setting_names())
        for method in (general.method, *method_names()):
            parsed = method_class(method).Settings.parse(others)
            others = {name: v for name, v in without_auto(others).items() if name not in parsed}
    return general


def resolve(given: Mapping[str, Any]) -> Settings:
    """The settings of the chosen method, its own included."""
    return read_settings(method_class(check_settings(given).method).Settings, given)
