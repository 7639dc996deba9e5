"""`fit` on features, against logistic regression and three of skada's methods, untuned."""

import time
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

from benchmarks.suite import Labelled, suite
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


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    warnings.simplefilter("ignore")
    totals: dict[str, list[np.ndarray]] = defaultdict(list)
    for name, domains in suite(options):
        figures = {}
        for method, label in LABELLERS.items():
            by_target = []
            for number, (x, y) in enumerate(domains):
                start = time.perf_counter()
                error = 100 * np.mean(label(domains[:number] + domains[number + 1 :], x) != y)
                by_target.append((error, time.perf_counter() - start))
            figures[method] = np.mean(by_target, 0)
            totals[method].append(figures[method])
        best = min((method for method in figures if method != "ours"), key=lambda m: figures[m][0])
        totals["the most accurate on each"].append(figures[best])
        yield f"{name}: {_errors_and_times(figures)}"
    yield f"mean: {_errors_and_times({m: np.mean(rows, 0) for m, rows in totals.items()})}"


def _errors_and_times(figures: dict[str, Any]) -> str:
    return "; ".join(f"{m} {error:.1f}% wrong in {s:.2f} s" for m, (error, s) in figures.items())
