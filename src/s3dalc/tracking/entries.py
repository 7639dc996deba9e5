"""What MLflow is told of a run, and of a method's runs together."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.backbones.index import FeatureIndex
from s3dalc.config.parsing import as_typed
from s3dalc.config.settings import Encoding
from s3dalc.core.store import key_of, recall, slot_for
from s3dalc.data.catalogue.manifest import Manifest

Record = Mapping[str, Any]  # a run, as in results.json
Point = tuple[str, int, float]  # a metric's name, step and value


@dataclass(frozen=True)
class Entry:
    key: str
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    points: list[Point]
    seconds: float | None  # None if it was trained on another machine
    files: Path | None  # None while it is still training
    children: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Entries:
    manifest: Manifest
    features: FeatureIndex
    differences: Mapping[str, str]

    def of_run(self, record: Record, files: Path | None) -> Entry:
        manifest, backbone = self.manifest, self.features.backbone
        seed, target, sources = record["settings"]["seed"], record["target"], record["sources"]
        hashes = (f"{name}:{manifest.domains[name]['hash']}" for name in (*sources, target))
        tags = {"kind": "run", "data_hashes": " ".join(hashes)}
        return Entry(
            record["key"],
            f"{self._name(record)} →{target} seed {seed}",
            self._params(record) | {"target": target, "sources": ", ".join(sources)},
            tags | ({"backbone_sha256": backbone.sha256} if backbone else {}),
            [(_metric_name(name), step, value) for name, step, value in _points(record)],
            recall(slot_for("seconds", record["key"])),
            files,
        )

    def summary(self, records: Sequence[Record], runs: Sequence[Entry], report: Path) -> Entry:
        """The UI averages only the runs that it has loaded, so the mean is a run of its own."""
        shared = {n: v for n, v in runs[0].params.items() if all(r.params[n] == v for r in runs)}
        seeds = sorted({record["settings"]["seed"] for record in records})
        targets = list(dict.fromkeys(record["target"] for record in records))
        grid = [f"{n}={self.differences[n]}" for n in ("targets", "seeds") if n in self.differences]
        keys, times = sorted(run.key for run in runs), [run.seconds for run in runs if run.seconds]
        return Entry(
            key_of(keys),
            " ".join([self._name(records[0]), *grid, f"(mean of {len(runs)})"]),
            shared | {"targets": as_typed(targets), "seeds": as_typed(seeds)},
            {"kind": "summary"},
            [
                (_metric_name(name), 0, round(value, 2))
                for name, value in _means(records, len(seeds))
            ],
            sum(times) if len(times) == len(runs) else None,
            report,
            keys,
        )

    def _changes(self, record: Record) -> dict[str, str]:
        """Those departures from the defaults that reach this run's method."""
        used = {*record["settings"], *Encoding.names(), "ranks"}
        return {name: value for name, value in self.differences.items() if name in used}

    def _name(self, record: Record) -> str:
        changes = (f"{name}={value}" for name, value in self._changes(record).items())
        return " ".join([record["settings"]["method"], *changes])

    def _params(self, record: Record) -> dict[str, str]:
        backbone = self.features.backbone
        params = self._changes(record) | {n: str(v) for n, v in record["settings"].items()}
        params["backbone"] = backbone.title if backbone else "none"
        return params | {"dataset": self.manifest.title}


def _points(record: Record) -> Iterator[Point]:
    for point in record["warmup_curve"][1:]:
        yield "warmup_loss", point["step"], point["source_loss"]
    for point in record.get("curve", []):
        yield from ((name, point["step"], v) for name, v in point.items() if name != "step")
    for name, value in record.get("scores", {}).items():
        if name != "accuracy":  # the last point of its curve
            yield name, record["curve"][-1]["step"], value


def _means(records: Sequence[Record], seeds: int) -> Iterator[tuple[str, float]]:
    """The records go target by target. Those with no labels are left out."""
    if scored := [record for record in records if "accuracy" in record["scores"]]:
        for name in scored[0]["scores"]:
            yield f"mean_{name}", float(np.mean([record["scores"][name] for record in scored]))
        accuracy = np.reshape([record["scores"]["accuracy"] for record in scored], (-1, seeds))
        for record, by_seed in zip(scored[::seeds], accuracy, strict=True):
            yield f"accuracy_on/{record['target']}", by_seed.mean()
        for name, means in {"seeds": accuracy.mean(0), "targets": accuracy.mean(1)}.items():
            if len(means) > 1:
                yield f"sd_over_{name}", means.std(ddof=1)


def _metric_name(name: str) -> str:
    """MLflow allows few characters in a domain's name. A hash keeps such names apart."""
    safe = re.sub(r"[^\w ./-]|(?<=/)\.", "_", name)[:200]
    return safe if safe == name else f"{safe} {key_of(name)[:4]}"
