"""`make ui`: print the address of each experiment's runs, and serve them if nothing else does."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from s3dalc.core.errors import plain_errors, printable
from s3dalc.tracking.server import connected, tracking_uri

COLUMNS = ("mean_accuracy", "sd_over_seeds", "sd_over_targets")
VIEW = {
    "workflowType": "machine_learning",  # or a page for language models opens
    "searchFilter": "tags.kind = 'summary'",  # the page loads only 100 runs
    "orderByKey": "metrics.`mean_accuracy`",
    "selectedColumns": ",".join(f"metrics.`{name}`" for name in COLUMNS),
}


@plain_errors(resumes=False)
def main(port: str) -> None:
    uri = urlsplit(tracking_uri())
    is_served = uri.scheme in ("http", "https")
    without_login = uri._replace(netloc=uri.netloc.rpartition("@")[2]).geturl().rstrip("/")
    base = without_login if is_served else f"http://127.0.0.1:{port}"
    with connected(Path.cwd()) as client:
        for experiment in client.search_experiments():
            if client.search_runs([experiment.experiment_id], max_results=1):
                address = f"{base}/#/experiments/{experiment.experiment_id}/runs?{urlencode(VIEW)}"
                print(printable(f"{experiment.name}: {address}"), flush=True)
    if not is_served:
        options = ["--host", "127.0.0.1", "--port", port, "--workers", "1"]
        lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # it starts in a third of the time
        lean["MLFLOW_BACKEND_STORE_URI"] = tracking_uri()
        command = [sys.executable, "-m", "mlflow", "ui", *options]
        sys.exit(subprocess.run(command, env=os.environ | lean).returncode)


if __name__ == "__main__":
    main(sys.argv[1])
