"""Where the stages' outputs and the store's finished work are."""

from dataclasses import dataclass
from pathlib import Path

from s3dalc.store import code_key, key_of, store_root


@dataclass(frozen=True)
class Artifacts:
    """The files that DVC tracks, each written by one stage."""

    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "dataset.json"

    @property
    def features(self) -> Path:
        return self.root / "features" / "index.json"

    def domain_file(self, name: str, suffix: str) -> Path:
        return self.root / "features" / f"{key_of(name)}{suffix}"

    @property
    def warmups(self) -> Path:
        return self.root / "warmups"

    def warmup_file(self, key: str) -> Path:
        return self.warmups / f"{key}.safetensors"

    @property
    def results(self) -> Path:
        return self.root / "results.json"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def report(self) -> Path:
        return self.root / "report"


def warmup_slot(key: str) -> Path:
    return store_root() / "warmups" / key


def run_slot(key: str) -> Path:
    return store_root() / "runs" / key


def projection_slot(key: str) -> Path:
    return store_root() / "projections" / key_of(key, code_key("study/projection.py"))
