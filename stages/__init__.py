"""The DVC stages. Each reads params.yaml, calls the library, and writes files."""

import os
import sys
from pathlib import Path

# `dvc exp run --temp` and `--queue` work in a copy that is then deleted. Its own code must run,
# while the store and the MLflow database stay in the real workspace.
CHECKOUT = Path(__file__).parents[1]
WORKSPACE = Path(os.environ.get("DVC_ROOT", CHECKOUT)).absolute()

sys.path.insert(0, str(CHECKOUT / "src"))
os.environ.setdefault("S3DALC_STORE", str(WORKSPACE / ".store"))

from s3dalc.core.process import own_process  # noqa: E402

own_process()
