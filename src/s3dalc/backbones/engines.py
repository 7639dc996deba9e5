"""Choose what runs a wholly frozen network on a CPU, and keep what is compiled in the store."""

from collections.abc import Callable
from contextlib import suppress

from torch import nn

from s3dalc.backbones import blobs
from s3dalc.backbones.compiled import Compiled, can_compute, describe_runtime, options
from s3dalc.backbones.spec import BackboneSpec
from s3dalc.core import store
from s3dalc.core.code import code_key
from s3dalc.core.errors import InputError, say
from s3dalc.core.hardware import Hardware

# The networks and image sizes whose accuracy in int8 is in docs/speed.md. No other gets it unasked.
SAFE_IN_INT8 = {("vit_base_patch16_siglip_224", 224), ("vit_small_patch14_dinov2", 182)}
FEWEST_WEIGHTS = 600_000  # a network with fewer has finished before it could be compiled


class NotCompiledError(Exception):
    """Its message says why."""


def compiled_network(
    spec: BackboneSpec, hardware: Hardware, frozen: Callable[[], nn.Module]
) -> Compiled | None:
    """None if torch is to run it. `frozen` is called only to compile."""
    is_safe = (spec.architecture.partition(".")[0], spec.image_size) in SAFE_IN_INT8
    if hardware.int8 or (hardware.int8 is None and is_safe):
        try:
            return _stored_or_new(spec, hardware.precision, True, frozen)
        except NotCompiledError as why:
            if hardware.int8:
                problem = f"{spec.title} cannot run in int8: {why}"
                raise InputError(f"{problem}. Set another precision.") from None
    with suppress(NotCompiledError):
        return _stored_or_new(spec, hardware.precision, False, frozen)
    return None


def _stored_or_new(
    spec: BackboneSpec, floats: str, int8: bool, frozen: Callable[[], nn.Module]
) -> Compiled:
    if not can_compute(floats):
        raise NotCompiledError(f"this CPU has no {floats}")
    key = store.key_of(spec.network, floats, int8, describe_runtime(), code_key("backbones"))
    blob, refusals = (spec.sha256, key, options(floats)), store.slot_for("uncompiled", key)
    precision = "int8" if int8 else floats
    if model := blobs.load(*blob):
        return Compiled(model, precision)
    if not (refusal := store.recall(refusals)):
        network = frozen()
        if not int8 and sum(weights.numel() for weights in network.parameters()) < FEWEST_WEIGHTS:
            raise NotCompiledError("it is too small to gain")
        from s3dalc.backbones.conversion import compile_network

        say(f"Compiling {spec.title} for this CPU, in {precision}. That is done once.")
        try:
            compiled = compile_network(network, spec.image_size, floats, int8)
        except MemoryError:
            raise
        except Exception as error:  # torch's exporter and OpenVINO each fail in many ways
            refusal = str(error).strip().partition("\n")[0] or type(error).__name__
            with suppress(OSError):
                store.remember(refusals, refusal)
        else:
            blobs.save(compiled.model, *blob)
            return compiled
    say(f"{spec.title} is not compiled in {precision}: {refusal}.")
    raise NotCompiledError(refusal)
