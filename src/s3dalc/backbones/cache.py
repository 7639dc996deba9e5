"""Encoded images, kept by content, so that each is encoded once."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from s3dalc.backbones.encoder import Encoder
from s3dalc.backbones.spec import BackboneSpec
from s3dalc.core import distributed, store
from s3dalc.core.code import code_key
from s3dalc.core.room import require_memory, require_space
from s3dalc.core.tensorfile import load_header, load_tensors, save_tensors
from s3dalc.data.rows import ImageFiles

SHARD_SECONDS = 20  # the most work that an interruption loses
SHARD_BYTES = 2**28


def cache_slot(spec: BackboneSpec, encoder: Encoder) -> Path:
    hardware = encoder.hardware
    key = store.key_of(
        [asdict(spec) | {"name": None}, encoder.cut, type(encoder.encode).__name__],
        [hardware.device.type, hardware.precision, encoder.precision, code_key("backbones")],
    )
    return store.slot_for("encoded", key)


def encode_cached(files: ImageFiles, encoder: Encoder, slot: Path, name: str) -> Tensor:
    """One row per image, in their order."""
    row_bytes = encoder.blank_row.nbytes
    require_memory(len(files) * row_bytes, f"holding {name}", "Lower cache_gb, or split it.")
    wanted = {digest: row for row, digest in enumerate(files.digests)}
    used = []
    for shard, held in _shards(slot):
        if not wanted.keys().isdisjoint(held) and store.is_intact(shard):
            used.append(shard)
            for digest in held:
                wanted.pop(digest, None)
    before = set(store.entries(slot))
    distributed.barrier()  # every rank must see the same shards before any adds one
    if wanted:
        store.open_slot(slot)
        require_space(slot, len(wanted) * row_bytes, f"Encoding {name}")
        mine = list(wanted.values())[distributed.rank() :: distributed.world_size()]
        _add_shards(files.keep(mine), encoder, slot, name)
    distributed.barrier()
    return _gather(files.digests, used + sorted(set(store.entries(slot)) - before), slot)


def _shards(slot: Path) -> Iterator[tuple[Path, set[str]]]:
    for shard in store.entries(slot):
        try:
            yield shard, set(load_header(shard))
        except (OSError, ValueError, TypeError):
            store.drop(shard)


def _add_shards(files: ImageFiles, encoder: Encoder, slot: Path, name: str) -> None:
    saved, done = 0, 0
    batches: list[Tensor] = []
    due = time.monotonic() + SHARD_SECONDS
    title = f"Encoding {name} in {encoder.precision}"
    with tqdm(total=len(files), desc=title, unit="image", mininterval=1) as bar:
        for batch in encoder.stream(files):
            batches.append(batch)
            done += len(batch)
            bar.update(len(batch))
            full = len(batches) >= math.ceil(SHARD_BYTES / batch.nbytes)
            if full or done == len(files) or time.monotonic() > due:
                with store.new_entry(slot) as shard:
                    save_tensors(shard, {"rows": torch.cat(batches)}, files.digests[saved:done])
                batches, saved, due = [], done, time.monotonic() + SHARD_SECONDS


def _gather(digests: list[str], shards: list[Path], slot: Path) -> Tensor:
    places: dict[str, list[int]] = {}
    for row, digest in enumerate(digests):
        places.setdefault(digest, []).append(row)
    gathered = torch.empty(0)
    for shard in shards:
        tensors, held = load_tensors(shard)
        rows = tensors["rows"]
        if not len(gathered):
            gathered = rows.new_empty(len(digests), *rows.shape[1:])
        moves = [(to, at) for at, digest in enumerate(held) for to in places.pop(digest, [])]
        if moves:
            destinations, origins = torch.tensor(moves).T
            gathered[destinations] = rows[origins]
    if places:
        raise OSError(f"{slot} was emptied while in use. Run the command again.")
    return gathered
