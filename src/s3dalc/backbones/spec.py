"""All that is needed to build the same backbone again, and to find its weights."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

from s3dalc.core.errors import InputError
from s3dalc.core.files import file_digest
from s3dalc.core.store import key_of, recall, remember, slot_for

WEIGHTS_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
HUB_PREFIX = "hf-hub:"  # as in timm
TIMM_FILE = "model.safetensors"


def names_a_file(backbone: str) -> bool:
    if backbone.startswith(HUB_PREFIX):
        return False
    is_path = any(separator in backbone.removeprefix("timm/") for separator in ("/", os.sep))
    return is_path or backbone.endswith(WEIGHTS_SUFFIXES)


@dataclass(frozen=True)
class BackboneSpec:
    name: str  # as the `backbone` setting gives it, but a file's path is absolute
    architecture: str
    sha256: str
    image_size: int
    cut: bool
    bit_depth: int | None = None
    normalisation: dict[str, list[float]] | None = None  # mean and std, if not the architecture's
    first_token_only: bool = False  # how format 1 read a distilled ViT
    hub_file: str = TIMM_FILE  # a repository may hold the weights in several formats
    resize: str = "bicubic"

    @property
    def title(self) -> str:
        return PurePath(self.name).name

    @property
    def network(self) -> dict[str, Any]:
        """What decides the step from pixels to features."""
        return asdict(self) | dict.fromkeys(["name", "hub_file", "bit_depth", "resize"])

    def require_weights(self, file: Path) -> None:
        if not file.is_file():
            raise missing_weights(file)
        if file_digest(file) != self.sha256:
            raise InputError(
                f"{file} is not the backbone that this model needs: {self.architecture} with "
                f"SHA-256 {self.sha256}. Give that file as the backbone."
            )


def missing_weights(file: Path) -> InputError:
    return InputError(
        f"backbone weights file {file} does not exist. Give its full path, or "
        f"{HUB_PREFIX}owner/repository for a model on the Hugging Face Hub."
    )


def describe_backbone(spec: BackboneSpec, folder: Path) -> dict[str, Any]:
    """For a model that is saved in `folder` and may be shared: no absolute path, no user's name."""
    places = []
    if names_a_file(spec.name):
        file, home = Path(spec.name).absolute(), Path(os.path.expanduser("~"))
        with suppress(ValueError):  # another drive
            relative = Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve()))
            if not {"home", "Users", home.name} & set(relative.parts):
                places.append(relative.as_posix())
        if file.is_relative_to(home) and home != home.parent:
            places.append(f"~/{file.relative_to(home).as_posix()}")
        places = places or [file.name]
    return asdict(spec) | {"name": spec.title if places else spec.name, "places": places}


def find_backbone(described: dict[str, Any], folder: Path) -> BackboneSpec:
    fields = dict(described)
    if places := fields.pop("places"):
        files = [Path(os.path.normpath(folder.resolve() / os.path.expanduser(p))) for p in places]
        if last_seen := recall(_sighting(fields["sha256"])):
            files.append(Path(last_seen))
        found = list(dict.fromkeys(filter(Path.is_file, files))) or files
        right = (
            file for file in found[1:] if file.is_file() and file_digest(file) == fields["sha256"]
        )
        fields["name"] = str(next(right, found[0]))
    return BackboneSpec(**fields)


def remember_weights(file: Path, sha256: str) -> None:
    """So that a model that is moved away from its backbone still finds it on this machine."""
    with suppress(OSError):
        remember(_sighting(sha256), str(file))


def _sighting(sha256: str) -> Path:
    return slot_for("backbones", key_of(sha256))
