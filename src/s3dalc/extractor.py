"""From domains to the inputs of training: a backbone with its cut, or the user's own features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from s3dalc.cache import cache_folder, encode_cached
from s3dalc.data.domain import Domain
from s3dalc.data.reading import feature_width
from s3dalc.encoder import Encoder
from s3dalc.errors import InputError
from s3dalc.hardware import Hardware
from s3dalc.settings import Settings
from s3dalc.spec import BackboneSpec
from s3dalc.task import ImageFiles


@dataclass(frozen=True)
class Extractor:
    spec: BackboneSpec | None  # None, like `encoder`, when the data is already features
    encoder: Encoder | None
    top: nn.Sequential

    def key(self) -> str | None:
        return cache_folder(self.spec, self.encoder).name if self.spec and self.encoder else None

    def width(self, domain: Domain) -> int:
        if self.encoder is None:
            return feature_width(domain) or 0
        with torch.no_grad():
            row = self.encoder.blank_row()[None].float().to(self.encoder.hardware.device)
            return self.top.eval()(row).shape[1]

    def fits_in_cache(self, domains: Sequence[Domain], cache_gb: float) -> bool:
        """Pixels that do not fit are read from their files; activations have no such way out."""
        if self.encoder is None or not len(self.top):
            return True
        needed = sum(map(len, domains)) * self.encoder.blank_row().nbytes / 1e9
        if needed > cache_gb and len(self.encoder.frozen):
            raise InputError(
                f"the activations entering the trained blocks take {needed:.1f} GB, over cache_gb. "
                f"Set cache_gb={math.ceil(needed)} if memory allows, lower image_size, or set "
                "trainable to none or all."
            )
        return needed <= cache_gb

    def inputs(self, domain: Domain, cached: bool = True) -> Tensor | ImageFiles:
        if self.spec is None or self.encoder is None:
            return torch.from_numpy(domain.features)
        if not cached:
            return ImageFiles(domain.paths, domain.digests, self.spec.image_size)
        return encode_cached(domain, self.encoder, cache_folder(self.spec, self.encoder))


def choose_extractor(settings: Settings, domain: Domain, hardware: Hardware) -> Extractor:
    if domain.features is not None:
        if settings.trainable != "none":
            raise InputError(f"{domain.origin} holds features, so set trainable=none.")
        return build_extractor(None, "none", hardware)
    from s3dalc.weights import identify  # timm takes seconds to import; features do without

    spec = identify(settings.backbone, settings.image_size)
    return build_extractor(spec, settings.trainable, hardware)


def build_extractor(
    spec: BackboneSpec | None, trainable: str | int, hardware: Hardware, pretrained: bool = True
) -> Extractor:
    if spec is None:
        return Extractor(None, None, nn.Sequential())
    from s3dalc.backbone import load_backbone

    frozen, top = load_backbone(spec, trainable, pretrained)
    return Extractor(spec, Encoder(frozen, spec.image_size, hardware), top.to(hardware.device))
