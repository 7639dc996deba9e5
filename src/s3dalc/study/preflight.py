"""Find a bad backbone or device before a long download, without slowing every later run."""

from pathlib import Path

from s3dalc.files import file_digest, write_json
from s3dalc.settings import Settings
from s3dalc.spec import names_a_file
from s3dalc.store import key_of, store_root


def check_backbone(settings: Settings) -> str | None:
    """Returns the SHA-256 of the weights if they are a local file."""
    file = Path(settings.backbone).expanduser()
    digest = file_digest(file) if names_a_file(settings.backbone) and file.is_file() else None
    choices = [settings.backbone, digest, settings.trainable, settings.image_size, settings.device]
    passed = store_root() / "checked" / key_of(choices)
    if not passed.exists():
        from s3dalc.backbone import load_backbone
        from s3dalc.hardware import pick_hardware
        from s3dalc.weights import identify

        pick_hardware(settings.device)
        load_backbone(identify(settings.backbone, settings.image_size), settings.trainable)
        write_json(passed, choices)
    return digest
