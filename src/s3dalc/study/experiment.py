"""params.yaml, checked: which dataset, targets, seeds, methods and studies to run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from s3dalc.datasets.catalogue import Dataset
from s3dalc.methods import METHODS
from s3dalc.parsing import (
    TEXT,
    choice,
    list_of,
    names_of,
    parse_fields,
    refuse_unknown,
    setting,
    whole,
)
from s3dalc.settings import Settings, resolve

STUDIES = ("baselines", "ablations", "sweeps", "pseudo_labels", "label_shift", "tsne")


@dataclass(frozen=True)
class Grid:
    dataset: str = setting("digits", TEXT)
    data_path: str | None = setting(None, TEXT)
    targets: tuple[str, ...] | None = setting(None, list_of(TEXT))
    seeds: tuple[int, ...] = setting((0, 1, 2), list_of(whole(0, 2**32 - 1)))
    methods: tuple[str, ...] = setting(("warmup", "s3dalc"), list_of(choice(*METHODS)))
    studies: tuple[str, ...] | None = setting(None, list_of(choice(*STUDIES), least=0))
    workers: int | None = setting(None, whole(1, 1024))
    ranks: int = setting(1, whole(1, 1024))


@dataclass(frozen=True)
class Experiment:
    grid: Grid
    dataset: Dataset
    given: dict[str, Any]  # the settings of each run

    def settings(self, target: str = "", **overrides: Any) -> Settings:
        defaults = dict(self.dataset.defaults)
        if resolve(self.given).recipe == "paper":
            defaults |= self.dataset.paper_recipe
            defaults |= self.dataset.paper_recipe_by_target.get(target, {})
        return resolve(self.given | overrides, defaults)


def split_params(params: Mapping[str, Any]) -> tuple[Grid, dict[str, Any]]:
    per_run = [name for name in names_of(Settings) if name not in ("method", "seed")]
    refuse_unknown(params, [*names_of(Grid), *per_run])
    given = {name: value for name, value in params.items() if name in per_run}
    resolve(given)
    of_grid = {name: value for name, value in params.items() if name not in per_run}
    return Grid(**parse_fields(Grid, of_grid)), given
