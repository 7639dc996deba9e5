"""From an experiment to its runs. Two rows of a report that need the same run share it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from s3dalc.backbones.index import FeatureIndex
from s3dalc.backbones.spec import names_a_file
from s3dalc.config.datasets import HOLDOUT
from s3dalc.config.experiment import STUDIES, Experiment, Grid
from s3dalc.config.parsing import as_typed, refuse_unknown
from s3dalc.config.settings import Machine, Settings, read_settings
from s3dalc.core.code import code_key
from s3dalc.core.store import key_of
from s3dalc.data.catalogue.manifest import Manifest
from s3dalc.learning.registry import check_settings, method_class, setting_names
from s3dalc.run.run import Run

SWEEP = [step / 10 for step in range(11)]
ABLATIONS: dict[str, dict[str, Any]] = {
    "without δ (τ = 0)": {"tau": 0, "fixed_threshold": None},
    "without w": {"weigh_sources": False},
    "Φ = max": {"phi": "max"},
    "λ = 3": {"tukey_lambda": 3},
}
REPLACED_BY_MU = dict.fromkeys(("tau", "tukey_lambda", "phi"), "auto")
SINGLE_SOURCE_BASELINES = ("dan", "coral", "mcd")
MULTI_SOURCE_BASELINES = ("simpal", "decision")
SHIFTS = ("long_tail", "half_absent")
MAIN_METHODS = ("warmup", "s3dalc", "s3dalc_plus")
STUDY_BY_DEFAULT_BELOW = 50_000  # items; above, or when fine-tuning, the whole study takes hours


@dataclass(frozen=True)
class Variant:
    """One row of a table: a method, and how it departs from the experiment's settings."""

    row: str
    method: str
    overrides: dict[str, Any] = field(default_factory=dict)
    shift: str | None = None
    only_source: str | None = None


@dataclass(frozen=True)
class StudyRun(Run):
    target: str
    sources: tuple[str, ...]
    shift: str | None
    keeps_model: bool

    def describe(self) -> dict[str, Any]:
        where = {"target": self.target, "sources": self.sources}
        return {"key": self.key, **where, "settings": self.settings.of_run()}


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    manifest: Manifest
    features: FeatureIndex

    @property
    def studies(self) -> tuple[str, ...]:
        if (chosen := self.experiment.grid.studies) is not None:
            return chosen
        items = sum(record["items"] for record in self.manifest.domains.values())
        cheap = self.experiment.settings.trainable == "none" and items < STUDY_BY_DEFAULT_BELOW
        return STUDIES if cheap else ()

    @cached_property
    def cells(self) -> list[tuple[str, StudyRun]]:
        """Each row's runs, over targets and seeds."""
        grid, manifest, cells = self.experiment.grid, self.manifest, []
        for target in manifest.targets(grid.targets):
            studies = self.studies if target in manifest.labelled else ()
            for variant in _variants(grid.methods, studies, manifest.sources_of(target)):
                cells += [(variant.row, self._run(variant, target, seed)) for seed in grid.seeds]
        return cells

    def runs(self) -> list[StudyRun]:
        return list({run.key: run for _, run in self.cells}.values())

    def method_runs(self) -> list[StudyRun]:
        """The runs of each method as it is, with no study's change."""
        return [run for row, run in self.cells if row == run.settings.method]

    @cached_property
    def with_models(self) -> frozenset[str]:
        """The keys of the runs whose models are published, and that MLflow is told of."""
        return frozenset(run.key for run in self.method_runs())

    def methods(self) -> list[str]:
        return list(dict.fromkeys(run.settings.method for run in self.method_runs()))

    def projected(self) -> list[StudyRun]:
        """The main methods' runs on the first labelled target and seed."""
        first: dict[str, StudyRun] = {}
        for row, run in self.cells if "tsne" in self.studies else []:
            if row in MAIN_METHODS and run.target in self.manifest.labelled:
                first.setdefault(row, run)
        return list(first.values())

    @cached_property
    def differences(self) -> dict[str, str]:
        """Whatever departs from the dataset's defaults, and can change a result."""
        ours, recipe = self.experiment, self.experiment.settings.recipe
        found: dict[str, Any] = {} if recipe == "default" else {"recipe": recipe}
        usual = replace(ours, given={"recipe": recipe})
        for target, method in dict.fromkeys(
            (r.target, r.settings.method) for r in self.method_runs()
        ):
            chosen, default = (vars(_settings(each, target, method)) for each in (ours, usual))
            found |= {name: value for name, value in chosen.items() if value != default[name]}
        if (spec := self.features.backbone) and names_a_file(spec.name):
            found["backbone"] = f"{spec.title}@{spec.sha256[:6]}"
        default = replace(self, experiment=replace(ours, grid=Grid()))._grid()
        found |= {name: value for name, value in self._grid().items() if value != default[name]}
        return {n: as_typed(value) for n, value in found.items() if n not in Machine.names()}

    def _grid(self) -> dict[str, Any]:
        grid = self.experiment.grid
        lists: dict[str, Any] = {
            "targets": self.manifest.targets(grid.targets),
            "seeds": grid.seeds,
        }
        lists |= {"methods": grid.methods, "studies": self.studies}
        return {name: sorted(values) for name, values in lists.items()} | {"ranks": grid.ranks}

    def _run(self, variant: Variant, target: str, seed: int) -> StudyRun:
        domains, everyone = self.manifest.domains, self.manifest.sources_of(target)
        classes = self.manifest.known_classes(target)
        settings = _settings(
            self.experiment, target, variant.method, seed=seed, **variant.overrides
        )
        # Sized on the whole task, so that every row has the same budget.
        sizes = [domains[name]["items"] for name in everyone], domains[target]["items"]
        settings = settings.sized(*sizes, len(classes), self.features.width)
        sources = (variant.only_source,) if variant.only_source else everyone
        how = self.features.key, self.features.label_type, self.experiment.grid.ranks
        hashes = [(name, domains[name]["hash"]) for name in sources]
        holdout = self.manifest.holdouts.get(HOLDOUT.format(target))
        keys = (
            key_of(code_key("study"), how, classes, hashes),
            key_of(target, domains[target]["hash"], holdout and holdout["hash"], variant.shift),
        )
        keeps_model = variant.shift is None and sources == everyone
        return StudyRun(settings, *keys, target, sources, variant.shift, keeps_model)


def check_methods(experiment: Experiment) -> None:
    """Check the methods and their own settings. It imports torch."""
    refuse_unknown(experiment.given, [*{*Grid.names(), *setting_names()} - {"method", "seed"}])
    for method in experiment.grid.methods:
        check_settings(experiment.chosen(method=method))


def _settings(experiment: Experiment, target: str, method: str, **overrides: Any) -> Settings:
    chosen = experiment.chosen(target, method=method, **overrides)
    return read_settings(method_class(method).Settings, chosen)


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
            yield Variant(f"mu:{value}", "s3dalc", {"fixed_threshold": value} | REPLACED_BY_MU)
    if "label_shift" in studies:
        for method in (method for method in MAIN_METHODS if method in needed):
            yield from (Variant(f"{shift}:{method}", method, shift=shift) for shift in SHIFTS)
