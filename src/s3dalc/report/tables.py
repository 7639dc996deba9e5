"""The tables of a study's report. Every number but the quoted ones comes from the runs."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from s3dalc.config.parsing import as_typed
from s3dalc.report.blocks import Cell, Spread, Table
from s3dalc.report.outcomes import Outcomes, Result, pseudo_label_ratios, share_error, shares
from s3dalc.study.plan import ABLATIONS, MAIN_METHODS, SHIFTS, SINGLE_SOURCE_BASELINES, SWEEP

SHIFT_TITLES = {"long_tail": "long tail", "half_absent": "half absent"}


def title_of(outcomes: Outcomes, row: str) -> str:
    if row.startswith("single:"):
        return f"{outcomes.titles[row.removeprefix('single:')]}, Single Best (oracle)"
    return outcomes.titles.get(row, row) + ", Source Combine" * (row in SINGLE_SOURCE_BASELINES)


def method_rows(outcomes: Outcomes) -> list[str]:
    singles = [f"single:{method}" for method in SINGLE_SOURCE_BASELINES]
    baselines = [name for name in outcomes.titles if name not in MAIN_METHODS]
    order = [MAIN_METHODS[0], *singles, *baselines, *MAIN_METHODS[1:]]
    return [row for row in order if row in outcomes.rows]


def _by_target(
    outcomes: Outcomes, name: str, lead: list[str], rows: Iterable[tuple[list[str], np.ndarray]]
) -> Table:
    header = [*lead, *map(outcomes.heading, outcomes.targets), "Mean"]
    cells: list[list[Cell]] = [
        [*labels, *map(Spread, values), Spread(values.mean(0))] for labels, values in rows
    ]
    return Table(name, header, cells)


def accuracy(outcomes: Outcomes) -> Table:
    rows = [
        ([title_of(outcomes, r), outcomes.backbone], outcomes.score(r))
        for r in method_rows(outcomes)
    ]
    return _by_target(outcomes, "accuracy", ["Method", "Backbone"], rows)


def quoted(outcomes: Outcomes) -> Table:
    dataset = outcomes.dataset
    header = ["Method (quoted)", "Backbone", *map(outcomes.heading, dataset.domains), "Mean"]
    rows: list[list[Cell]] = [
        [name, dataset.quoted_backbone, *(f"{value:.1f}" for value in values)]
        for name, values in dataset.quoted.items()
    ]
    return Table("quoted", header, rows)


def oracle(outcomes: Outcomes) -> Table:
    rows = [
        ([title_of(outcomes, row), kept], outcomes.score(row, name))
        for row in MAIN_METHODS[1:]
        if row in outcomes.rows
        for kept, name in (("last", "accuracy"), ("oracle", "oracle_accuracy"))
    ]
    return _by_target(outcomes, "oracle", ["Method", "Model"], rows)


def ablations(outcomes: Outcomes) -> Table:
    rows = [
        ([title_of(outcomes, row)], outcomes.score(row)) for row in ("warmup", *ABLATIONS, "s3dalc")
    ]
    return _by_target(outcomes, "ablations", ["Model"], rows)


def sweeps(outcomes: Outcomes) -> Table:
    rows = [
        ([symbol, str(value)], outcomes.score(f"{name}:{value}"))
        for name, symbol in (("tau", "τ"), ("mu", "μ"))
        for value in SWEEP
    ]
    return _by_target(outcomes, "sweeps", ["Parameter", "Value"], rows)


def pseudo_labels(outcomes: Outcomes) -> Table:
    rows: list[list[Cell]] = []
    for target in outcomes.targets:
        for method in ("simpal", "s3dalc"):
            by_seed = np.array([_pseudo_label_figures(r) for r in outcomes.runs[method, target]])
            cells = [
                f"{np.nanmean(values):.{digits}f}" if not np.isnan(values).all() else "–"
                for values, digits in zip(by_seed.T, (1, 2, 1, 2, 3, 1), strict=True)
            ]
            rows.append([outcomes.heading(target), title_of(outcomes, method), *cells])
    figures = ["Hard classes", "Their mean", "Easy classes", "Their mean", "Variance", "Accuracy"]
    return Table("pseudo_labels", ["Task", "Method", *figures], rows)


def _pseudo_label_figures(run: Result) -> list[float]:
    ratios = pseudo_label_ratios(run)
    hard, easy = ratios[ratios < 1], ratios[ratios >= 1]
    sides = [f for side in (hard, easy) for f in (len(side), side.mean() if len(side) else np.nan)]
    return [*sides, np.nanvar(ratios), run["curve"][-1].get("pseudo_label_accuracy", np.nan)]


def label_shift(outcomes: Outcomes) -> Table:
    rows = [
        ([SHIFT_TITLES[shift], title_of(outcomes, method)], outcomes.score(f"{shift}:{method}"))
        for shift in SHIFTS
        for method in MAIN_METHODS
        if method in outcomes.rows
    ]
    return _by_target(outcomes, "label_shift", ["Shift", "Method"], rows)


def harm(outcomes: Outcomes) -> Table:
    kinds = {"": "as it is"} | {f"{shift}:": title for shift, title in SHIFT_TITLES.items()}
    rows: list[list[Cell]] = []
    for method in (method for method in MAIN_METHODS if method in outcomes.rows):
        scores = np.array([outcomes.score(kind + method) for kind in kinds])
        changes = (scores - [outcomes.score(kind + "warmup") for kind in kinds]).mean(2)
        kind, target = np.unravel_index(changes.argmin(), changes.shape)
        task = f"{outcomes.heading(outcomes.targets[target])}, {list(kinds.values())[kind]}"
        worst = ["–", "–"] if method == "warmup" else [f"{changes.min():+.1f}", task]
        errors = np.array([outcomes.measure(k + method, share_error) for k in list(kinds)[1:]])
        means = [Spread(values.mean((0, 1))) for values in (scores[1:], errors)]
        rows.append([title_of(outcomes, method), *means, *worst])
    header = ["Method", "Mean when shifted", "Share error when shifted", "Worst change", "On"]
    return Table("harm", header, rows)


def confidence(outcomes: Outcomes) -> Table:
    columns = {
        "estimated_accuracy": "Estimated without labels",
        "accuracy": "All",
        "accuracy_most_confident_four_fifths": "Most confident four fifths",
        "accuracy_most_confident_half": "Most confident half",
        "calibration_error": "Calibration error",
    }
    rows: list[list[Cell]] = [
        [title_of(outcomes, row), *(Spread(outcomes.score(row, name).mean(0)) for name in columns)]
        for row in method_rows(outcomes)
        if row in outcomes.titles
    ]
    return Table("confidence", ["Method", *columns.values()], rows)


def settings(outcomes: Outcomes) -> Table:
    """A row for each value that was used. One that follows a target's size has several."""
    users: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for (row, _), runs in outcomes.runs.items():
        for name, value in runs[0]["settings"].items() if row in outcomes.titles else ():
            if name not in ("method", "seed"):
                users[name, as_typed(value)][row] = None
    rows: list[list[Cell]] = [
        [name, value, "all" if len(methods) == len(outcomes.titles) else ", ".join(methods)]
        for (name, value), methods in sorted(users.items())
    ]
    return Table("settings", ["Setting", "Value", "Methods"], rows)


def rehearsals(outcomes: Outcomes) -> Table:
    """The vote does not depend on the seed, unless the backbone is trained."""
    rows: list[list[Cell]] = []
    for (row, target), (run, *_) in outcomes.runs.items():
        if row in outcomes.titles and (found := run.get("rehearsal")):
            rows.append(
                [outcomes.titles[row], outcomes.heading(target), found["chosen"], found["why"]]
            )
    return Table("rehearsals", ["Method", "Target", "Chosen", "Why"], rows)


def class_shares(outcomes: Outcomes) -> Table:
    method = next(row for row in reversed(method_rows(outcomes)) if row in outcomes.titles)
    targets = outcomes.targets + outcomes.unlabelled
    columns = []
    for target in targets:
        estimated = np.mean(
            [shares(r["counts"]["predicted"]) for r in outcomes.runs[method, target]], 0
        )
        columns.append(dict(zip(outcomes.manifest.known_classes(target), estimated, strict=True)))
    rows: list[list[Cell]] = [
        [name, *(f"{100 * column.get(name, 0):.1f}" for column in columns)]
        for name in outcomes.manifest.classes
    ]
    return Table(
        "class_shares",
        [f"Class, by {title_of(outcomes, method)}", *map(outcomes.heading, targets)],
        rows,
    )
