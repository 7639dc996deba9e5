"""What `fit` would read, as text, without training."""

from collections import Counter
from collections.abc import Iterator

from s3dalc.data.classes import label_numbers, unknown_classes
from s3dalc.data.domain import Domain
from s3dalc.data.reading import Problem, describe_kind, describe_shared, feature_width
from s3dalc.data.scan import describe_skipped
from s3dalc.errors import listed


def describe_problem(problem: Problem) -> Iterator[str]:
    for domain in problem.domains:
        yield describe_domain(domain, "target" if domain is problem.target else "source")
    yield ""
    yield from _class_table(problem)
    yield ""
    yield from notes(problem)


def describe_domain(domain: Domain, role: str) -> str:
    labels = Counter(filter(None, domain.labels))
    classes = f"{len(labels)} classes" if labels else "no labels"
    repeats = len(domain) - len(set(domain.digests))
    return (
        f"{role} {domain.name}: {len(domain):,} {describe_kind(feature_width(domain))}, {classes}"
        + (f", {repeats} exact repeats" if repeats else "")
    )


def _class_table(problem: Problem) -> Iterator[str]:
    labelled = [domain for domain in problem.domains if domain.labelled]
    counts = [Counter(label_numbers(d.labels, problem.classes).tolist()) for d in labelled]
    rows = [["class", *(domain.name for domain in labelled)]]
    rows += [[name, *(str(c[n]) for c in counts)] for n, name in enumerate(problem.classes)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])


def notes(problem: Problem) -> Iterator[str]:
    if unknown := unknown_classes(problem.target.labels, problem.classes):
        yield f"Target classes that no source has, counted wrong: {listed(unknown, 50)}"
    yield from describe_shared(problem.shared)
    yield from describe_skipped(problem.skipped)
