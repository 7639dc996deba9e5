"""What a folder of packed features holds. It is read without torch."""

from dataclasses import dataclass
from pathlib import Path

from s3dalc.backbones.spec import BackboneSpec
from s3dalc.core.files import read_json

INDEX = "index.json"


@dataclass(frozen=True)
class FeatureIndex:
    backbone: BackboneSpec | None  # None if the data came as features
    key: str | None  # a hash of what decides the encoding
    width: int
    precision: str
    cached: bool  # false for pixels that did not fit, and are read from their files
    label_type: str

    @staticmethod
    def read(folder: Path) -> "FeatureIndex":
        saved = read_json(folder / INDEX)
        spec = saved.pop("backbone")
        return FeatureIndex(BackboneSpec(**spec) if spec else None, **saved)
