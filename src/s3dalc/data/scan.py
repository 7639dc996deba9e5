"""Hash and verify every item once, before any long work."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tqdm import tqdm

from s3dalc.core.errors import InputError, listed
from s3dalc.data import index
from s3dalc.data.domain import Domain
from s3dalc.data.images import Content, UnreadableError, digest, open_image, read_file

CHUNK = 512
CAMERA_DEPTHS = (8, 10, 12, 14)  # the bits that cameras and scanners put in 16-bit files


def scan(domain: Domain, bit_depth: int | None = None) -> tuple[Domain, dict[str, str]]:
    """The readable items with their digests, and what is wrong with each of the others."""
    if domain.features is not None:
        return replace(domain, digests=[digest(row.data) for row in domain.features]), {}
    found = list(map(_inspect, domain.paths, domain.images)) or _scan_files(domain)
    good = {row: item for row, item in enumerate(found) if not isinstance(item, str)}
    problems = {domain.paths[row]: why for row, why in enumerate(found) if isinstance(why, str)}
    if bit_depth is None:
        _require_full_range({domain.paths[row]: item[1] for row, item in good.items()})
    readable = replace(domain.keep(list(good)), digests=[value for value, _ in good.values()])
    return readable, domain.bad_lines | problems


def scan_all(
    domains: Sequence[Domain], skip: bool, bit_depth: int | None = None
) -> tuple[list[Domain], dict[str, str]]:
    """Scan several domains. Unless `skip`, one error names every unreadable file."""
    scanned = [scan(domain, bit_depth) for domain in domains]
    problems = {path: why for _, found in scanned for path, why in found.items()}
    if problems and not skip:
        raise InputError(
            f"{len(problems)} unreadable image(s). Replace or remove them, or set "
            "skip_unreadable=true to leave them out:\n"
            + "\n".join(f"  {path}: {why}" for path, why in problems.items())
        )
    for domain, found in scanned:
        if not len(domain):
            raise InputError(
                f"{domain.origin} has no readable images. {describe_skipped(found)[0]}"
            )
    return [domain for domain, _ in scanned], problems


def describe_skipped(problems: dict[str, str]) -> list[str]:
    return [f"Unreadable: {path}: {why}" for path, why in problems.items()]


def _require_full_range(brightest: dict[str, int]) -> None:
    """No file says whether it is dark or has fewer bits, and a guess would change the picture."""
    if dim := [path for path, value in brightest.items() if 1 < value < 2 ** CAMERA_DEPTHS[-1]]:
        most = max(brightest[path] for path in dim)
        bits = next(bits for bits in CAMERA_DEPTHS if most < 2**bits)
        raise InputError(
            f"{len(dim):,} 16-bit image(s) use only {bits} of their bits, and would be read as "
            f"nearly black: {listed(dim, 3)}. Set bit_depth={bits} if they come from a {bits}-bit "
            "device, or bit_depth=16 if they really are dark."
        )


def _scan_files(domain: Domain) -> list[index.Finding | str]:
    """A finding or a problem for each file. Files unchanged since the last scan are not read."""
    found: list[index.Finding | str] = []
    with (
        ThreadPoolExecutor(os.cpu_count()) as pool,
        tqdm(total=len(domain), desc=f"Checking {domain.name}", unit="file", delay=1) as bar,
    ):
        for start in range(0, len(domain), CHUNK):
            paths = domain.paths[start : start + CHUNK]
            stamps = list(map(index.stamp_of, paths))
            known = index.recall(stamps)
            new = [path for path, stamp in zip(paths, stamps, strict=True) if stamp not in known]
            fresh = pool.map(_inspect, new)
            chunk = [known[stamp] if stamp in known else next(fresh) for stamp in stamps]
            if new:
                stamped = zip(stamps, chunk, strict=True)
                index.remember({s: item for s, item in stamped if s and not isinstance(item, str)})
            found += chunk
            bar.update(len(paths))
    return found


def _inspect(path: str, content: Content | None = None) -> index.Finding | str:
    try:
        content = read_file(path) if content is None else content
        brightest = open_image(path, content)[1]
        return digest(content) if isinstance(content, bytes) else "", brightest
    except UnreadableError as error:
        return error.why
