"""Where the files that DVC tracks are. Each is written by one stage."""

from pathlib import Path


class Artifacts:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest, self.request = root / "dataset.json", root / "request.json"
        self.features = root / "features"
        self.warmups = root / "warmups"
        self.results, self.models = root / "results.json", root / "models"
        self.report = root / "report"

    def model(self, target: str, method: str, seed: int) -> Path:
        return self.models / target / f"{method}-seed{seed}"
