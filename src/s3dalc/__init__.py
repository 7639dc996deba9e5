"""S³DA-LC: multi-source domain adaptation by self-training with a threshold per class."""

from typing import TYPE_CHECKING, Any

from s3dalc.core.errors import InputError

if TYPE_CHECKING:
    from s3dalc.estimator import S3DALC

__all__ = ["S3DALC", "InputError"]


def __getattr__(name: str) -> Any:
    if name == "S3DALC":  # on demand, so that the command line starts without torch
        from s3dalc.estimator import S3DALC

        return S3DALC
    raise AttributeError(name)
