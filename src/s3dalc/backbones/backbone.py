"""From domains to the inputs of training: a backbone with its cut, or the user's own features."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from s3dalc.backbones.cache import cache_slot, encode_cached
from s3dalc.backbones.eager import Eager
from s3dalc.backbones.encoder import Encoder
from s3dalc.backbones.spec import BackboneSpec, names_a_file
from s3dalc.config.settings import Settings
from s3dalc.core.errors import InputError
from s3dalc.core.hardware import Hardware
from s3dalc.data.classes import UNKNOWN, UNLABELLED, label_numbers
from s3dalc.data.domain import Domain
from s3dalc.data.reading import feature_width
from s3dalc.data.rows import ImageFiles, Rows, content_ranks, in_given_order

FEWEST_IMAGES_TO_CACHE = 256  # in prediction; for fewer, searching a large store costs more


@dataclass(frozen=True)
class Encoded:
    """A domain as training takes it. All but `paths` are in the order of the rows' content."""

    name: str
    paths: list[str]
    rows: Rows
    ranks: np.ndarray
    labels: np.ndarray  # class numbers

    def keep(self, index: np.ndarray) -> "Encoded":
        rows = self.rows.keep(torch.from_numpy(index))
        return replace(self, rows=rows, ranks=self.ranks[index], labels=self.labels[index])

    def renumbered(self, old: list[str], new: list[str]) -> "Encoded":
        numbers = {name: number for number, name in enumerate(new)}
        # The two negative marks index from the end, and so keep their values.
        table = np.array([*(numbers.get(name, UNKNOWN) for name in old), UNKNOWN, UNLABELLED])
        return replace(self, labels=table[self.labels])


@dataclass(frozen=True)
class Backbone:
    spec: BackboneSpec | None  # None when the data is already features
    encoder: Encoder | None = None  # the frozen part, below the cut
    top: nn.Sequential = field(default_factory=nn.Sequential)  # the trained part

    def key(self) -> str | None:
        return cache_slot(self.spec, self.encoder).name if self.spec and self.encoder else None

    def width(self, domain: Domain) -> int:
        return feature_width(domain) or self.output_width()

    def output_width(self) -> int:
        assert self.encoder
        with torch.no_grad():
            row = self.encoder.blank_row[None].float().to(self.encoder.hardware.device)
            return self.top.eval()(row).shape[1]

    def fits_in_cache(self, domains: Sequence[Domain], cache_gb: float) -> bool:
        """Pixels that do not fit are read from their files; activations have no such way out."""
        if self.encoder is None or not len(self.top):
            return True
        needed = sum(map(len, domains)) * self.encoder.blank_row.nbytes / 1e9
        if needed > cache_gb and self.encoder.cut:
            raise InputError(
                f"the activations entering the trained blocks take {needed:.1f} GB, over cache_gb. "
                f"Set cache_gb={math.ceil(needed)} if memory allows, lower image_size, or set "
                "trainable to none or all."
            )
        return needed <= cache_gb

    def inputs(self, domain: Domain, cached: bool = True) -> Tensor | ImageFiles:
        if self.spec is None or self.encoder is None:
            with warnings.catch_warnings(action="ignore"):  # it may be read-only, and is only read
                return torch.from_numpy(domain.features)
        how = self.spec.image_size, self.spec.bit_depth, self.spec.resize
        files = ImageFiles(domain.paths, domain.digests, *how, domain.images)
        if not cached or domain.images:
            return files
        return encode_cached(files, self.encoder, cache_slot(self.spec, self.encoder), domain.name)

    def encode(self, domain: Domain, classes: list[str], cached: bool = True) -> Encoded:
        inputs, labels = self.inputs(domain, cached), label_numbers(domain.labels, classes)
        ranks = content_ranks(inputs, domain.digests)
        encoded = Encoded(domain.name, domain.paths, in_given_order(inputs), ranks, labels)
        return encoded.keep(ranks.argsort(kind="stable"))

    def batches(self, domain: Domain) -> Iterator[Tensor]:
        """For prediction. The store saves time on many images, but is never needed."""
        inputs = self.inputs(domain, cached=False)
        if not len(self.top) and len(domain) >= FEWEST_IMAGES_TO_CACHE:
            with suppress(OSError, InputError):
                inputs = self.inputs(domain)
        if self.encoder is None or isinstance(inputs, Tensor):
            yield from in_given_order(inputs).chunks()
            return
        with tqdm(total=len(domain), desc="Predicting", unit="image", delay=1) as bar:
            for batch in self.encoder.stream(replace(inputs, digests=[])):
                yield batch
                bar.update(len(batch))

    def files(self) -> list[Path]:
        """The weights that it was built from, if they are on this machine."""
        if self.spec is None:
            return []
        from s3dalc.backbones.weights import local_weights

        return list(filter(None, [local_weights(self.spec.name, (self.spec.hub_file,))]))


def choose_backbone(settings: Settings, domain: Domain, hardware: Hardware) -> Backbone:
    if domain.features is not None:
        if settings.trainable != "none":
            raise InputError(f"{domain.origin} holds features, so set trainable=none.")
        return Backbone(None)
    from s3dalc.backbones.weights import (
        identify,  # timm takes seconds to import; features do without
    )

    spec = identify(settings.backbone, settings.image_size)
    spec = replace(spec, bit_depth=settings.bit_depth, resize=settings.resize)
    return load_backbone(spec, settings.trainable, hardware)


def load_backbone(
    spec: BackboneSpec | None, trainable: str | int, hardware: Hardware, pretrained: bool = True
) -> Backbone:
    if spec is None:
        return Backbone(None)
    if trainable == "none":
        encoder = Encoder(spec, hardware)
        if names_a_file(spec.name) and not isinstance(encoder.encode, Eager):
            spec.require_weights(Path(spec.name))  # or it would be missed only with another store
        return Backbone(spec, encoder)
    from s3dalc.backbones.cut import cut_network

    frozen, top = cut_network(spec, trainable, pretrained)
    for part in (frozen, top):
        part.to(memory_format=hardware.memory_format)
    return Backbone(spec, Encoder(spec, hardware, frozen), top.to(hardware.device))
