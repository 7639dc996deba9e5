import os

# Before torch loads: idle threads that spin would starve the tests running beside them.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import pytest
import timm
import torch
from safetensors.torch import save_file

from helpers import cli, fit_arguments, write_domains
from s3dalc.core import retry
from s3dalc.data.reading import read_domains

os.environ |= {"DVC_NO_ANALYTICS": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("S3DALC_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSE_SECONDS", [pause / 100 for pause in retry.PAUSE_SECONDS])


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """Files of timm's smallest networks, untrained: enough to tell colours apart, offline."""
    folder = tmp_path_factory.mktemp("weights")
    for name in ("test_resnet", "test_vit"):
        torch.manual_seed(0)
        save_file(timm.create_model(name).state_dict(), folder / f"{name}.safetensors")
    return {kind: str(folder / f"test_{kind}.safetensors") for kind in ("resnet", "vit")}


@pytest.fixture
def quick(weights):
    return {"backbone": weights["resnet"], "image_size": 32, "warmup_steps": 40, "adapt_steps": 20}


@pytest.fixture
def domains(tmp_path):
    return write_domains(tmp_path / "data")


@pytest.fixture
def images(domains):
    return read_domains([domains / "a", domains / "b"], domains / "t", False)


@pytest.fixture
def run(tmp_path, domains, quick):
    assert cli(*fit_arguments(domains, tmp_path / "run", quick)) == ""
    return tmp_path / "run"
