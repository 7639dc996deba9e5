"""`fit` on features, against logistic regression and three of skada's methods, untuned."""

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import skada
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import in_fresh_process
from benchmarks.suite import Labelled, suite, tasks
from s3dalc import S3DALC

Labeller = Callable[[list[Labelled], np.ndarray], np.ndarray]


def rival(adapter: Any = None) -> Labeller:
    def label(sources: list[Labelled], target: np.ndarray) -> np.ndarray:
        x, y = map(np.concatenate, zip(*sources, strict=True))
        scale, classifier = StandardScaler().fit(x).transform, LogisticRegression(max_iter=1000)
        if adapter is None:
            return classifier.fit(scale(x), y).predict(scale(target))
        domain = np.repeat([1, -1], [len(x), len(target)])
        both, masked = scale(np.concatenate([x, target])), np.concatenate([y, domain[len(x) :]])
        pipeline = skada.make_da_pipeline(adapter(), classifier)
        return pipeline.fit(both, masked, sample_domain=domain).predict(scale(target))

    return label


LABELLERS: dict[str, Labeller] = {
    "ours": lambda sources, target: S3DALC().fit(sources, target).labels_,
    "logistic regression": rival(),
    "skada CORAL": rival(skada.CORALAdapter),
    "skada linear OT": rival(lambda: skada.LinearOTMappingAdapter(reg=0.1)),
    "skada subspace alignment": rival(lambda: skada.SubspaceAlignmentAdapter(n_components=128)),
}


def each_target(method: str, domains: list[Labelled]) -> Callable[[], float]:
    warnings.simplefilter("ignore")
    label = LABELLERS[method]
    return lambda: 100 * np.mean([np.mean(label(s, x) != y) for s, (x, y) in tasks(domains)])


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    totals: dict[str, list[Any]] = defaultdict(list)
    for name, domains in suite(options):
        figures = {}
        for method in LABELLERS:
            timing = in_fresh_process(each_target, method, domains)
            figures[method] = timing.answer, timing.seconds / len(domains), timing.gigabytes
            totals[method].append(figures[method])
        best = min((method for method in figures if method != "ours"), key=lambda m: figures[m][0])
        totals["the most accurate on each"].append(figures[best])
        yield f"{name}: {_per_target(figures)}"
    yield f"mean: {_per_target({m: np.mean(rows, 0) for m, rows in totals.items()})}"


def _per_target(figures: dict[str, Any]) -> str:
    line = "{} {:.1f}% wrong in {:.2f} s, {:.1f} GB"
    return "; ".join(line.format(method, *values) for method, values in figures.items())
