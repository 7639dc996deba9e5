"""The figures of a study's report. Series differ by marker as well as by Okabe–Ito colour."""

import io
import math
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from s3dalc.report.blocks import Picture
from s3dalc.report.outcomes import Outcomes, pseudo_label_ratios
from s3dalc.study.plan import SWEEP

BLUE, ORANGE, VERMILION, SKY, GREY = "#0072b2", "#e69f00", "#d55e00", "#56b4e9", "#999999"
STYLES = {"s3dalc": (BLUE, "o"), "s3dalc_plus": (VERMILION, "s")}
MOST_NAMED_CLASSES = 35
MOST_PANELS = 12

matplotlib.rcParams.update(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)


def _panels(
    name: str, titles: Sequence[str], draw: Callable[[Axes, int], None], height: float = 2.8
) -> Picture:
    titles = titles[:MOST_PANELS]
    columns = 1 if len(titles) == 1 else 3 if len(titles) % 3 == 0 and height < 3 else 2
    rows = math.ceil(len(titles) / columns)
    figure = Figure((6 if columns == 1 else 10, height * rows + 0.4), layout="constrained")
    for index, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, index + 1, title=title)
        draw(axes, index)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return Picture(name, png.getvalue())


def _band(
    axes: Axes, x: Sequence[float], by_seed: np.ndarray, label: str, style: Sequence[str]
) -> None:
    """The mean of [points, seeds], shaded from the lowest seed to the highest."""
    axes.plot(x, by_seed.mean(1), color=style[0], marker=style[1], markersize=3.5, label=label)
    axes.fill_between(x, by_seed.min(1), by_seed.max(1), color=style[0], alpha=0.2, linewidth=0)


def _class_axis(axes: Axes, names: Sequence[str], order: np.ndarray) -> None:
    if len(order) > MOST_NAMED_CLASSES:
        axes.set_xlabel(f"{len(order)} classes, by rank")
        return
    labels = [names[number][:18] for number in order]
    upright = sum(map(len, labels)) < 45
    axes.set_xticks(range(len(order)), labels, rotation=0 if upright else 90, fontsize=8)


def _bars(axes: Axes, heights: np.ndarray, label: str) -> None:
    axes.stairs(
        heights, np.arange(len(heights) + 1) - 0.5, fill=True, color=SKY, alpha=0.6, label=label
    )
    axes.axhline(1, color=GREY, linewidth=0.8, linestyle=":")


def _headings(outcomes: Outcomes) -> list[str]:
    return [outcomes.heading(target) for target in outcomes.targets]


def sweeps(outcomes: Outcomes) -> Picture:
    tau, mu = (np.array([outcomes.score(f"{n}:{v}") for v in SWEEP]) for n in ("tau", "mu"))
    warmup = outcomes.score("warmup").mean(1)

    def draw(axes: Axes, target: int) -> None:
        _band(axes, SWEEP, tau[:, target], "label-specific, τ (Figure 3)", (BLUE, "o"))
        _band(axes, SWEEP, mu[:, target], "fixed, μ (Figure 4)", (ORANGE, "s"))
        axes.axhline(warmup[target], color="black", linestyle=":", label="warm-up")
        axes.set(xlabel="τ or μ", ylabel="accuracy (%)")

    return _panels("sweeps", _headings(outcomes), draw)


def pseudo_labels(outcomes: Outcomes) -> Picture:
    def draw(axes: Axes, index: int) -> None:
        target = outcomes.targets[index]
        theirs, ours = (
            np.mean([pseudo_label_ratios(run) for run in outcomes.runs[method, target]], 0)
            for method in ("simpal", "s3dalc")
        )
        order = np.argsort(-theirs, kind="stable")[: np.isfinite(theirs).sum()]
        _bars(axes, ours[order], "S³DA-LC (Figure 5)")
        marker = "o" if len(order) <= MOST_NAMED_CLASSES else ""
        axes.plot(theirs[order], color=VERMILION, marker=marker, ms=3, label="SImpAl (Figure 1)")
        axes.set_ylabel("pseudo-label share / true share")
        _class_axis(axes, outcomes.manifest.known_classes(target), order)

    return _panels("pseudo_labels", _headings(outcomes), draw, height=3.4)


def thresholds(outcomes: Outcomes) -> Picture:
    def draw(axes: Axes, index: int) -> None:
        target = outcomes.targets[index]
        first = {
            k: np.array(v) for k, v in outcomes.runs["s3dalc", target][0]["first_round"].items()
        }
        order = np.argsort(-first["ratios"], kind="stable")
        _bars(axes, first["ratios"][order], "V/G")
        axes.plot(first["fence"][order], color="black", label="δ, Φ = Tukey's fence")
        axes.plot(first["max"][order], color=VERMILION, linestyle="--", label="δ, Φ = max")
        axes.set_ylabel("V/G and δ")
        _class_axis(axes, outcomes.manifest.known_classes(target), order)

    return _panels("thresholds", _headings(outcomes), draw, height=3.4)


def training_curves(outcomes: Outcomes, quantity: str, label: str) -> Picture:
    def draw(axes: Axes, index: int) -> None:
        for method in (method for method in STYLES if method in outcomes.rows):
            curves = [run["curve"] for run in outcomes.runs[method, outcomes.targets[index]]]
            steps = [point["step"] for point in curves[0]]
            # Rounds of one epoch end at different steps for each seed.
            by_seed = [
                np.interp(steps, [p["step"] for p in curve], [p[quantity] for p in curve])
                for curve in curves
            ]
            _band(axes, steps, np.transpose(by_seed), outcomes.titles[method], STYLES[method])
        axes.set(xlabel="adaptation step", ylabel=label)

    return _panels(f"curve_{quantity}", _headings(outcomes), draw, height=2.3)


def projections(outcomes: Outcomes) -> Picture:
    shown = outcomes.projections

    def draw(axes: Axes, index: int) -> None:
        sources, target, correct = (
            np.array(shown[index][k]) for k in ("sources", "target", "correct")
        )
        axes.plot(*sources.T, ".", ms=4, mew=0, color=GREY, label="sources")
        axes.plot(*target[correct].T, ".", ms=4, mew=0, color=BLUE, label="target, right")
        axes.plot(*target[~correct].T, "x", ms=4, color=ORANGE, label="target, wrong")
        axes.set_axis_off()

    titles = [f"{outcomes.titles[p['method']]} {outcomes.heading(p['domain'])}" for p in shown]
    return _panels("tsne", titles, draw, height=2.95)
