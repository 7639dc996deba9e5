"""Run image files through the frozen part of a backbone."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from s3dalc.backbones.eager import Eager
from s3dalc.backbones.spec import BackboneSpec
from s3dalc.core.errors import InputError
from s3dalc.core.hardware import Hardware, cores, map_ahead, torch_threads
from s3dalc.data.rows import ImageFiles


class Encoder:
    """With no `frozen` stages given, it runs the whole network, and builds that only if it must."""

    def __init__(
        self, spec: BackboneSpec, hardware: Hardware, frozen: nn.Sequential | None = None
    ) -> None:
        self.spec, self.hardware, self._frozen = spec, hardware, frozen
        self.cut = None if frozen is None else len(frozen)  # the number of frozen stages
        self._start()

    def _start(self) -> None:
        self.encode: Any
        if self.cut is None and self.hardware.has_openvino:
            from s3dalc.backbones.engines import compiled_network

            if found := compiled_network(self.spec, self.hardware, self.frozen):
                self.encode, self._frozen = found, None  # its memory is no longer needed
                return
        if self.hardware.int8:
            raise InputError("int8 needs trainable=none. Set that, or another precision.")
        self.encode = Eager(self.frozen(), self.spec.image_size, self.hardware)

    @property
    def precision(self) -> str:
        return self.encode.precision

    def frozen(self) -> nn.Sequential:
        if self._frozen is None:
            from s3dalc.backbones.cut import cut_network  # timm takes seconds to import

            self._frozen = cut_network(self.spec, "none")[0]
            self._frozen.to(memory_format=self.hardware.memory_format)
        return self._frozen

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the weights, since what is compiled suits only this machine."""
        self.frozen()
        return {name: value for name, value in vars(self).items() if name != "encode"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    @cached_property
    def blank_row(self) -> Tensor:
        """It has the shape and type of every row."""
        return self.encode.blank_row()

    def stream(self, files: ImageFiles) -> Iterator[Tensor]:
        """Each core decodes its own batches and, on a CPU, encodes them: none waits for another."""
        batches = torch.arange(len(files)).split(self.encode.batch_size) if len(files) else ()
        read = partial(files.index_select, 0)
        with torch_threads(1):
            if self.hardware.device.type == "cpu":
                yield from map_ahead(lambda some: self.encode(read(some)), batches, cores())
            else:  # one batch at a time, so that the GPU's memory need not grow with the cores
                yield from map(self.encode, map_ahead(read, batches, cores()))
