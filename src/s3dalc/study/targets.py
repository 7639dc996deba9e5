"""Which domains are adapted to, and from which."""

from collections.abc import Mapping, Sequence
from typing import Any

from s3dalc.data.labels import name_key
from s3dalc.errors import InputError, listed


def labelled_domains(manifest: Mapping[str, Any]) -> list[str]:
    return [name for name, entry in manifest["domains"].items() if any(entry["class_counts"])]


def sources_of(target: str, manifest: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in labelled_domains(manifest) if name != target)


def class_numbers(target: str, manifest: Mapping[str, Any]) -> list[int]:
    """The classes that the sources have. One that only the target has cannot be predicted."""
    counts = [manifest["domains"][name]["class_counts"] for name in sources_of(target, manifest)]
    return [number for number, column in enumerate(zip(*counts, strict=True)) if any(column)]


def known_classes(target: str, manifest: Mapping[str, Any]) -> list[str]:
    return [manifest["classes"][number] for number in class_numbers(target, manifest)]


def choose_targets(wanted: Sequence[str] | None, manifest: Mapping[str, Any]) -> list[str]:
    possible = [name for name in manifest["domains"] if len(class_numbers(name, manifest)) > 1]
    if wanted is None:
        return possible
    require_known(wanted, possible)
    return [name for name in possible if name_key(name) in map(name_key, wanted)]


def require_known(wanted: Sequence[str], possible: Sequence[str]) -> None:
    if unknown := [name for name in wanted if name_key(name) not in map(name_key, possible)]:
        raise InputError(f"unknown target {listed(unknown)}. Choose from: {', '.join(possible)}.")
