"""Reach MLflow: the server in MLFLOW_TRACKING_URI, or else mlflow.db in the working folder."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

DATABASE, FILES = "mlflow.db", "mlruns"
LOCAL = f"sqlite:///{DATABASE}"
RELOCATE = (
    "UPDATE experiments SET artifact_location = :home WHERE artifact_location = :old",
    "UPDATE runs SET artifact_uri = :home || substr(artifact_uri, length(:old) + 1)"
    " WHERE instr(artifact_uri, :old || '/') = 1",
)


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or LOCAL


@contextmanager
def connected(workspace: Path) -> Iterator[Any]:
    """MLflow's client. Processes take turns, because two that create a database at once crash."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # its own default takes minutes
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    with chdir(workspace), FileLock(f"{DATABASE}.lock"):
        try:
            if tracking_uri() == LOCAL and not Path(DATABASE).is_symlink():
                _follow_a_move()
            yield MlflowClient(tracking_uri())
        except MlflowException as error:
            raise OSError(
                f"cannot use MLflow ({error.message.splitlines()[0][:300]}). Check "
                "MLFLOW_TRACKING_URI, and run the command again: finished runs are kept."
            ) from None


def experiment_id(client: Any, name: str) -> str:
    if (experiment := client.get_experiment_by_name(name)) is None:
        files = Path(FILES).absolute().as_uri() if tracking_uri() == LOCAL else None
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, files, kind)
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _follow_a_move() -> None:
    """MLflow stores absolute paths of artifacts, and its client cannot change them."""
    home = Path(FILES).absolute().as_uri()
    with closing(sqlite3.connect(DATABASE)) as db, db, suppress(sqlite3.OperationalError):
        for (old,) in db.execute("SELECT artifact_location FROM experiments").fetchall():
            if old != home and old.startswith("file:") and old.endswith(f"/{FILES}"):
                for statement in RELOCATE:
                    db.execute(statement, {"home": home, "old": old})
