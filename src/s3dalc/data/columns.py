"""Match the columns of DataFrames by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from s3dalc.core.errors import InputError, listed
from s3dalc.data.domain import Domain


def column_names(table: Any) -> list[str] | None:
    """For pandas, Polars and Arrow. Columns numbered 0, 1, 2 in order are as good as unnamed."""
    names = list(map(str, getattr(table, "column_names", getattr(table, "columns", []))))
    return None if names == _positions(len(names)) else names


def _positions(count: int) -> list[str]:
    return list(map(str, range(count)))


def in_one_order(domains: Sequence[Domain]) -> list[Domain]:
    """Every domain with the columns of the first that names them."""
    first = next((domain for domain in domains if domain.columns), None)
    if first is None or first.columns is None:
        return list(domains)
    if set(first.columns) == set(_positions(len(first.columns))):
        return [in_order(domain, None, first.origin) for domain in domains]
    ordered = [in_order(domain, first.columns, first.origin) for domain in domains]
    unnamed = [domain.origin for domain in domains if not domain.columns]
    if unnamed and any(domain.columns not in (None, first.columns) for domain in domains):
        raise InputError(
            f"the DataFrames have their columns in different orders, so the order in {unnamed[0]}, "
            "which has no column names, is unclear. Give it as a DataFrame too."
        )
    return ordered


def in_order(domain: Domain, wanted: list[str] | None, owner: str) -> Domain:
    """`wanted` are the columns of `owner`. Unnamed columns are taken as they come."""
    if domain.columns is None or domain.features is None or domain.columns == wanted:
        return domain
    names = wanted or _positions(len(domain.columns))
    places = {name: place for place, name in enumerate(domain.columns)}
    if places.keys() != set(names):
        if wanted is None:
            return domain
        lacking, extra = [n for n in names if n not in places], sorted(places.keys() - set(names))
        raise InputError(
            f"{domain.origin} does not have the columns of {owner}. It lacks: "
            f"{listed(lacking) or 'none'}. It adds: {listed(extra) or 'none'}. Give the same "
            "columns, or use .to_numpy() to match them by position."
        )
    if len(places) != len(domain.columns) or len(places) != len(names):
        raise InputError(f"{domain.origin} or {owner} has two columns of one name. Rename one.")
    features = domain.features.take([places[name] for name in names], axis=1)
    return replace(domain, features=features, columns=wanted)
