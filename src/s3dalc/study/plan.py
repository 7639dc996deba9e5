"""From an experiment to its runs. Two rows of a report that need the same run share it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from s3dalc import keys
from s3dalc.datasets.catalogue import HOLDOUT
from s3dalc.settings import Settings
from s3dalc.store import code_key, key_of
from s3dalc.study.experiment import STUDIES, Experiment
from s3dalc.study.targets import choose_targets, known_classes, labelled_domains, sources_of

SWEEP = [step / 10 for step in range(11)]
ABLATIONS: dict[str, dict[str, Any]] = {
    "without δ (τ = 0)": {"tau": 0, "fixed_threshold": None},
    "without w": {"weigh_sources": False},
    "Φ = max": {"phi": "max"},
    "λ = 3": {"tukey_lambda": 3},
}
SINGLE_SOURCE_BASELINES = ("dan", "coral", "mcd")
MULTI_SOURCE_BASELINES = ("simpal", "decision")
SHIFTS = ("long_tail", "half_absent")
MAIN_METHODS = ("warmup", "s3dalc", "s3dalc_plus")
STUDY_BY_DEFAULT_BELOW = 50_000  # items; above, or when fine-tuning, the whole study takes hours
RESULT_CODE = ("evaluation.py", "study/jobs.py", "study/inputs.py", "study/shifts.py")


@dataclass(frozen=True)
class Variant:
    """One row of a table: a method, and how it departs from the experiment's settings."""

    row: str
    method: str
    overrides: dict[str, Any] = field(default_factory=dict)
    shift: str | None = None
    only_source: str | None = None


@dataclass(frozen=True)
class Run:
    key: str
    warmup_key: str
    target: str
    sources: tuple[str, ...]
    shift: str | None
    settings: Settings
    keeps_model: bool


@dataclass(frozen=True)
class Plan:
    studies: tuple[str, ...]
    cells: list[tuple[str, Run]]  # each row's runs, over targets and seeds

    def runs(self) -> list[Run]:
        return list({run.key: run for _, run in self.cells}.values())


def make_plan(
    experiment: Experiment, manifest: Mapping[str, Any], features: Mapping[str, Any]
) -> Plan:
    grid, studies = experiment.grid, experiment.grid.studies
    if studies is None:
        items = sum(entry["items"] for entry in manifest["domains"].values())
        cheap = experiment.settings().trainable == "none" and items < STUDY_BY_DEFAULT_BELOW
        studies = STUDIES if cheap else ()
    cells = []
    for target in choose_targets(grid.targets, manifest):
        wanted = studies if target in labelled_domains(manifest) else ()
        for variant in _variants(grid.methods, wanted, sources_of(target, manifest)):
            for seed in grid.seeds:
                overrides = {"method": variant.method, "seed": seed, **variant.overrides}
                settings = experiment.settings(target, **overrides)
                run = _run(variant, settings, target, manifest, features, grid.ranks)
                cells.append((variant.row, run))
    return Plan(studies, cells)


def _variants(
    methods: tuple[str, ...], studies: tuple[str, ...], sources: tuple[str, ...]
) -> Iterator[Variant]:
    needed = list(methods)
    if studies:
        needed += MAIN_METHODS[:2]
    if "baselines" in studies:
        needed += SINGLE_SOURCE_BASELINES + MULTI_SOURCE_BASELINES
        for method in SINGLE_SOURCE_BASELINES:
            yield from (Variant(f"single:{method}", method, only_source=name) for name in sources)
    if "pseudo_labels" in studies:
        needed.append("simpal")
    yield from (Variant(method, method) for method in dict.fromkeys(needed))
    if "ablations" in studies:
        yield from (Variant(row, "s3dalc", change) for row, change in ABLATIONS.items())
    if "sweeps" in studies:
        for value in SWEEP:
            yield Variant(f"tau:{value}", "s3dalc", {"tau": value, "fixed_threshold": None})
            yield Variant(f"mu:{value}", "s3dalc", {"fixed_threshold": value})
    if "label_shift" in studies:
        for method in (method for method in MAIN_METHODS if method in needed):
            yield from (Variant(f"{shift}:{method}", method, shift=shift) for shift in SHIFTS)


def _run(
    variant: Variant,
    settings: Settings,
    target: str,
    manifest: Mapping[str, Any],
    features: Mapping[str, Any],
    ranks: int,
) -> Run:
    domains, everyone = manifest["domains"], sources_of(target, manifest)
    classes = known_classes(target, manifest)
    # Sized on the whole task, so that every row has the same budget.
    sizes = [domains[name]["items"] for name in everyone]
    settings = settings.sized(sizes, domains[target]["items"], len(classes), features["width"])
    sources = (variant.only_source,) if variant.only_source else everyone
    setup = [features["key"], features["device"], ranks, code_key("study/inputs.py")]
    data = [setup, classes, [domains[name]["hash"] for name in sources]]
    warmup_key = keys.warmup_key(settings, key_of(data))
    holdout = manifest["holdouts"].get(HOLDOUT.format(target), {}).get("hash")
    scored_on = [domains[target]["hash"], holdout, variant.shift, code_key(*RESULT_CODE)]
    key = keys.run_key(settings, warmup_key, scored_on)
    keeps_model = variant.shift is None and sources == everyone
    return Run(key, warmup_key, target, sources, variant.shift, settings, keeps_model)
