"""`make ui`: print the address of each experiment's runs, and serve them if nothing else does."""

import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from s3dalc.core.errors import plain_errors, printable
from s3dalc.tracking.server import connected, tracking_uri

COLUMNS = ("mean_accuracy", "sd_over_seeds", "sd_over_targets")
SUMMARIES = {  # a saved view; without its filter, the page would load only the newest 100 runs
    "searchFilter": "tags.kind = 'summary'",
    "orderByKey": "metrics.`mean_accuracy`",
    "orderByAsc": False,
    "selectedColumns": [*(f"metrics.`{name}`" for name in COLUMNS), "params.`tau`"],
}
ON_RUNS = "workflowType=machine_learning"  # without it, a page for language models opens


@plain_errors(resumes=False)
def main(port: str) -> None:
    uri = urlsplit(tracking_uri())
    is_served = uri.scheme in ("http", "https")
    without_login = uri._replace(netloc=uri.netloc.rpartition("@")[2]).geturl().rstrip("/")
    base = without_login if is_served else f"http://127.0.0.1:{port}"
    with connected(Path.cwd()) as client:
        for experiment in client.search_experiments():
            number = experiment.experiment_id
            address = f"{base}/#/experiments/{number}/runs?{ON_RUNS}"
            if client.search_runs([number], SUMMARIES["searchFilter"], max_results=1):
                view = json.dumps(SUMMARIES)
                client.set_experiment_tag(number, "mlflow.sharedViewState.summaries", view)
                address += "&viewStateShareKey=summaries"
            if client.search_runs([number], "tags.run_key != ''", max_results=1):
                print(printable(f"{experiment.name}: {address}"), flush=True)
    if not is_served:
        options = ["--host", "127.0.0.1", "--port", port, "--workers", "1"]
        lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # it starts in a third of the time
        lean["MLFLOW_BACKEND_STORE_URI"] = tracking_uri()
        command = [sys.executable, "-m", "mlflow", "ui", *options]
        os.execve(sys.executable, command, os.environ | lean)


if __name__ == "__main__":
    main(sys.argv[1])
