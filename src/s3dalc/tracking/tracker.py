"""Log each run once, however often that is asked, and long ones as they train."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s3dalc.config.artifacts import Artifacts
from s3dalc.core.errors import say
from s3dalc.core.store import key_of, recall, remember, slot_for
from s3dalc.tracking.entries import Entries, Entry, Record
from s3dalc.tracking.server import DATABASE, LOCAL, connected, experiment_id, tracking_uri

_unreachable: set[str] = set()  # servers that this process has stopped trying during training


@dataclass(frozen=True)
class Tracker:
    workspace: Path
    entries: Entries
    live: frozenset[str] = frozenset()  # keys of the runs that are logged as they train

    @property
    def experiment(self) -> str:
        return os.environ.get("MLFLOW_EXPERIMENT_NAME") or self.entries.manifest.title

    def log_progress(self, record: Record) -> None:
        if record["key"] in self.live and tracking_uri() not in _unreachable:
            try:
                self._log([self.entries.of_run(record, None)])
            except OSError as error:
                _unreachable.add(tracking_uri())
                say(f"Training goes on without live curves: {error}")

    def log_study(self, results: Mapping[str, Any], artifacts: Artifacts) -> int:
        """Log each method's runs and their summary. Returns how many were new."""
        by_method, entries = defaultdict(list), []
        for cell in results["cells"]:
            if cell["row"] in results["titles"]:
                by_method[cell["row"]].append(results["runs"][cell["run"]])
        # Importing MLflow takes seconds, so it is spared if its database is as we left it.
        slot = slot_for("logged", key_of(self.experiment, by_method))
        if (stamp := self._stamp()) and recall(slot) == stamp:
            return 0
        for method, records in by_method.items():
            models = (artifacts.model(r["target"], method, r["settings"]["seed"]) for r in records)
            runs = list(map(self.entries.of_run, records, models))
            entries += [*runs, self.entries.summary(records, runs, artifacts.report)]
        count = self._log(entries)
        remember(slot, self._stamp())
        return count

    def _stamp(self) -> str | None:
        if tracking_uri() != LOCAL or not (file := self.workspace / DATABASE).exists():
            return None
        return key_of(str(file), file.stat().st_size, file.stat().st_mtime_ns)

    def _log(self, entries: Sequence[Entry]) -> int:
        with connected(self.workspace) as client:
            experiment, provenance = experiment_id(client, self.experiment), _provenance()
            known = _known_runs(client, experiment, entries)
            due = [e for e in entries if e.key not in known or known[e.key].status != "FINISHED"]
            for entry in due:
                if is_new := entry.key not in known:
                    tags = provenance | entry.tags | {"run_key": entry.key}
                    known[entry.key] = client.create_run(experiment, None, tags, entry.name).info
                for child in entry.children:
                    client.set_tag(
                        known[child].run_id, "mlflow.parentRunId", known[entry.key].run_id
                    )
                _fill(client, known[entry.key], entry, is_new)
        return len(due)


def _known_runs(client: Any, experiment: str, entries: Sequence[Entry]) -> dict[str, Any]:
    only = f"tags.run_key = '{entries[0].key}'" if len(entries) == 1 else ""
    pages = [client.search_runs([experiment], only)]
    while pages[-1].token:
        pages.append(client.search_runs([experiment], only, page_token=pages[-1].token))
    return {run.data.tags.get("run_key"): run.info for page in pages for run in page}


def _fill(client: Any, run: Any, entry: Entry, is_new: bool) -> None:
    from mlflow.entities import Metric, Param

    names = [] if is_new else client.get_run(run.run_id).data.metrics
    logged = {(n, point.step) for n in names for point in client.get_metric_history(run.run_id, n)}
    now = int(1000 * time.time())
    client.log_batch(
        run.run_id,
        [Metric(n, value, now, step) for n, step, value in entry.points if (n, step) not in logged],
        [Param(*pair) for pair in entry.params.items()],
    )
    if entry.files:
        client.log_artifacts(run.run_id, str(entry.files))
        end = run.start_time + round(1000 * (entry.seconds or 0))
        client.set_terminated(run.run_id, end_time=end)


def _provenance() -> dict[str, str]:
    git = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    commit = os.environ.get("DVC_EXP_BASELINE_REV")
    commit = commit or subprocess.run(git, capture_output=True, text=True).stdout.strip()
    return {
        "mlflow.source.git.commit": commit or "none",
        "mlflow.source.name": "dvc.yaml",
        "dvc_experiment": os.environ.get("DVC_EXP_NAME", "workspace"),
    }
