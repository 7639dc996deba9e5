"""What `fit` would read, as text, without training."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from s3dalc.core.errors import listed
from s3dalc.data.classes import label_numbers, settle_labels, unknown_classes
from s3dalc.data.domain import Domain
from s3dalc.data.labels import real_classes, without_missing
from s3dalc.data.reading import (
    Domains,
    check_distinct,
    check_same_kind,
    describe_kind,
    describe_shared,
    feature_width,
    read_domain,
    read_domains,
)
from s3dalc.data.scan import describe_skipped, scan_all


def describe_data(
    sources: list[Path], target: Path | None, bit_depth: int | None
) -> tuple[list[str], dict[str, str]]:
    """The lines to show, and the unreadable files."""
    if sources and target:
        given = read_domains(sources, target, True, bit_depth)
        return list(describe_domains(given)), given.skipped
    domains = [read_domain(path) for path in sources] or [read_domain(target)]
    check_same_kind(domains)
    if sources:
        domains = settle_labels(domains, [])[0]
    else:
        domains = [without_missing(domains[0], real_classes(domains))[0]]
    domains, skipped = scan_all(domains, True, bit_depth)
    check_distinct(domains)
    lines = []
    for domain in domains:
        counts = sorted(Counter(filter(None, domain.labels)).items())
        lines += [describe_domain(domain, "source" if sources else "target")]
        lines += [f"  {name}: {count}" for name, count in counts]
        lines += filter(None, (*domain.notes, domain.layout_fault))
    return lines + describe_skipped(skipped), skipped


def describe_domains(given: Domains) -> Iterator[str]:
    for domain in given.all:
        yield describe_domain(domain, "target" if domain is given.target else "source")
    yield ""
    yield from _class_table(given)
    yield ""
    yield from notes(given)


def describe_domain(domain: Domain, role: str) -> str:
    labels = Counter(filter(None, domain.labels))
    classes = f"{len(labels)} classes" if labels else "no labels"
    if labels and labels.total() < len(domain):
        classes += f", {len(domain) - labels.total():,} without a label"
    repeats = len(domain) - len(set(domain.digests))
    return (
        f"{role} {domain.name}: {len(domain):,} {describe_kind(feature_width(domain))}, {classes}"
        + (f", {repeats} exact repeats" if repeats else "")
    )


def _class_table(given: Domains) -> Iterator[str]:
    labelled = [domain for domain in given.all if domain.labelled]
    counts = [Counter(label_numbers(d.labels, given.classes).tolist()) for d in labelled]
    rows = [["class", *(domain.name for domain in labelled)]]
    rows += [[name, *(str(c[n]) for c in counts)] for n, name in enumerate(given.classes)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])


def notes(given: Domains) -> Iterator[str]:
    for domain in given.all:
        yield from domain.notes
    if unknown := unknown_classes(given.target.labels, given.classes):
        names = listed(unknown, 50)
        yield f"Target classes that no source has, counted wrong unless rejected: {names}"
    yield from describe_shared(given.shared)
    yield from describe_skipped(given.skipped)
