"""All that is needed to build the same backbone again."""

from dataclasses import dataclass
from pathlib import PurePath

WEIGHTS_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


def names_a_file(backbone: str) -> bool:
    return backbone.endswith(WEIGHTS_SUFFIXES) or "/" in backbone.removeprefix("timm/")


@dataclass(frozen=True)
class BackboneSpec:
    name: str  # a timm name, the cut ResNet's name, or the absolute path of a weights file
    architecture: str
    sha256: str
    image_size: int
    cut: bool

    @property
    def title(self) -> str:
        return PurePath(self.name).name
