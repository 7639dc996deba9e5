"""Encoded images, kept by content, so that each is encoded once."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from s3dalc import distributed
from s3dalc.data.domain import Domain
from s3dalc.encoder import Encoder
from s3dalc.errors import InputError
from s3dalc.spec import BackboneSpec
from s3dalc.store import code_key, key_of, require_space, store_root
from s3dalc.tensorfile import load_tensors, save_tensors

SHARD_SECONDS = 20  # the most work that an interruption loses
SHARD_BYTES = 2**28
ENCODING_CODE = ("backbone.py", "encoder.py", "winograd.py", "data/images.py")


def cache_folder(spec: BackboneSpec, encoder: Encoder) -> Path:
    hardware = encoder.hardware
    key = key_of(
        [spec.architecture, spec.sha256, spec.image_size, spec.cut, len(encoder.frozen)],
        [hardware.device.type, hardware.precision, code_key(*ENCODING_CODE)],
    )
    return store_root() / "encoded" / key


def encode_cached(domain: Domain, encoder: Encoder, folder: Path) -> Tensor:
    """One row per image of the domain, in its order."""
    wanted = dict(zip(domain.digests, domain.paths, strict=True))
    for _, digests in _shards(folder):
        for digest in digests:
            wanted.pop(digest, None)
    distributed.barrier()  # every rank must see the same shards before any adds one
    if wanted:
        require_space(folder, len(wanted) * encoder.blank_row().nbytes, f"Encoding {domain.name}")
        mine = list(wanted.items())[distributed.rank() :: distributed.world_size()]
        _add_shards(dict(mine), encoder, folder, domain.name)
    distributed.barrier()
    return _gather(domain.digests, folder)


def _shards(folder: Path) -> Iterator[tuple[Tensor, list[str]]]:
    for file in sorted(folder.glob("*.safetensors")):
        try:
            tensors, digests = load_tensors(file)
        except InputError:  # a damaged shard is only a cache miss
            file.unlink(missing_ok=True)
        else:
            yield tensors["rows"], digests


def _add_shards(paths: dict[str, str], encoder: Encoder, folder: Path, name: str) -> None:
    digests, saved, done = list(paths), 0, 0
    batches: list[Tensor] = []
    due = time.monotonic() + SHARD_SECONDS
    with tqdm(total=len(paths), desc=f"Encoding {name}", unit="image", mininterval=1) as bar:
        for batch in encoder.stream(list(paths.values())):
            batches.append(batch)
            done += len(batch)
            bar.update(len(batch))
            full = len(batches) >= math.ceil(SHARD_BYTES / batch.nbytes)
            if full or done == len(digests) or time.monotonic() > due:
                held = digests[saved:done]
                file = folder / f"{key_of(held)}.safetensors"
                save_tensors(file, {"rows": torch.cat(batches)}, held)
                batches, saved, due = [], done, time.monotonic() + SHARD_SECONDS


def _gather(digests: list[str], folder: Path) -> Tensor:
    places: dict[str, list[int]] = {}
    for row, digest in enumerate(digests):
        places.setdefault(digest, []).append(row)
    gathered = torch.empty(0)
    for rows, held in _shards(folder):
        if not len(gathered):
            gathered = rows.new_empty(len(digests), *rows.shape[1:])
        moves = [(to, at) for at, digest in enumerate(held) for to in places.pop(digest, [])]
        if moves:
            destinations, origins = torch.tensor(moves).T
            gathered[destinations] = rows[origins]
    if places:
        raise OSError(f"{folder} was emptied while in use. Run the command again.")
    return gathered
