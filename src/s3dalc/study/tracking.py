"""Log runs to MLflow's SQLite store: once each, however often it is asked, and live if long."""

import logging
import os
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from s3dalc.study.plan import Run
from s3dalc.study.results import describe_run

KIND = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on the runs
KNOWN_RUNS = """SELECT value, run_uuid, status FROM tags JOIN runs USING (run_uuid)
                WHERE key = 'run_key' AND lifecycle_stage = 'active'"""


@dataclass(frozen=True)
class Tracker:
    workspace: Path
    manifest: Mapping[str, Any]
    features: Mapping[str, Any]
    tracked: frozenset[str] = frozenset()  # keys of the runs that are logged live

    @property
    def database(self) -> Path:
        return self.workspace / "mlflow.db"

    def log_progress(self, run: Run, curves: dict[str, Any]) -> None:
        if run.key in self.tracked:
            self.log([describe_run(run) | curves])

    def log(self, results: Sequence[Mapping[str, Any]]) -> int:
        """A result with `scores` is finished. Returns how many runs were new or added to."""
        with FileLock(f"{self.database}.lock"):
            known = self._known_runs()
            due = [r for r in results if known.get(r["key"], ("", ""))[1] != "FINISHED"]
            if due:
                client, provenance = self._client(), self._provenance()
                experiment = self._experiment(client)
                for result in due:
                    run_id = known.get(result["key"], ("", ""))[0]
                    self._log_one(client, experiment, run_id, result, provenance)
        return len(due)

    def _known_runs(self) -> dict[str, tuple[str, str]]:
        """Read directly, because importing MLflow takes seconds, mostly to find nothing to do."""
        if self.database.exists():
            with closing(sqlite3.connect(self.database)) as db, suppress(sqlite3.OperationalError):
                return {key: (run_id, status) for key, run_id, status in db.execute(KNOWN_RUNS)}
        return {}

    def _client(self) -> Any:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        from mlflow import MlflowClient

        logging.getLogger("mlflow").setLevel(logging.WARNING)
        return MlflowClient(f"sqlite:///{self.database}")

    def _experiment(self, client: Any) -> str:
        name = self.manifest["title"]
        if (experiment := client.get_experiment_by_name(name)) is None:
            return client.create_experiment(name, (self.workspace / "mlruns").as_uri(), KIND)
        if experiment.lifecycle_stage != "active":
            client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _provenance(self) -> dict[str, str]:
        git = ["git", "-C", str(self.workspace), "rev-parse", "--verify", "--quiet", "HEAD"]
        commit = (
            os.environ.get("DVC_EXP_BASELINE_REV")
            or subprocess.run(git, capture_output=True, text=True).stdout.strip()
        )
        return {
            "mlflow.source.git.commit": commit or "none",
            "mlflow.source.name": "dvc.yaml",
            "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
        }

    def _log_one(
        self,
        client: Any,
        experiment: str,
        run_id: str,
        result: Mapping[str, Any],
        provenance: dict[str, str],
    ) -> None:
        from mlflow.entities import Metric, Param

        settings, backbone = result["settings"], self.features["backbone"]
        logged: set[tuple[str, int]] = set()
        if run_id:
            for name in client.get_run(run_id).data.metrics:
                logged |= {(name, m.step) for m in client.get_metric_history(run_id, name)}
        else:
            domains = [*result["sources"], result["target"]]
            hashes = " ".join(
                f"{name}:{self.manifest['domains'][name]['hash']}" for name in domains
            )
            tags = provenance | {"run_key": result["key"], "data_hashes": hashes}
            tags |= {"backbone_sha256": backbone["sha256"]} if backbone else {}
            tau = f" τ={settings['tau']:g}" if "tau" in settings else ""
            name = f"{settings['method']}{tau} →{result['target']} seed {settings['seed']}"
            run_id = client.create_run(experiment, tags=tags, run_name=name).info.run_id
        params = settings | {
            "dataset": self.manifest["title"],
            "target": result["target"],
            "sources": ", ".join(result["sources"]),
            "backbone": Path(backbone["name"]).name if backbone else "none",
        }
        now = int(1000 * time.time())
        client.log_batch(
            run_id,
            [Metric(n, v, now, step) for n, step, v in _points(result) if (n, step) not in logged],
            [Param(name, str(value)) for name, value in params.items()],
        )
        if "scores" in result:
            client.set_terminated(run_id)


def _points(result: Mapping[str, Any]) -> Iterator[tuple[str, int, float]]:
    for point in result["warmup_curve"][1:]:
        yield "warmup_loss", point["step"], point["source_loss"]
    for point in result.get("curve", []):
        yield from ((name, point["step"], v) for name, v in point.items() if name != "step")
    for name, value in result.get("scores", {}).items():
        if name != "accuracy":  # the last point of its curve
            yield name, result["curve"][-1]["step"], value
