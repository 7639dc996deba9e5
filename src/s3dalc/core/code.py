"""Which source files decide a result. This follows from their imports, so there is no list."""

import re
from functools import cache
from pathlib import Path

from s3dalc.core.store import key_of

PACKAGE = Path(__file__).parents[1]
METHODS = PACKAGE / "learning" / "methods"
OWN_IMPORT = re.compile(r"(?:from|import) (?:s3dalc|\.)([\w.]*(?: import (?:\([^)]*\)|.*))?)")


@cache
def code_key(name: str) -> str:
    """A hash of `code_parts`, so that a stored result never outlives the code that made it."""
    return key_of([_sources(part) for part in code_parts(name)])


def code_parts(name: str) -> list[Path]:
    """A package or module, such as "run", and those beside it that it imports, directly or not."""
    start = PACKAGE / name
    beside = {path.stem: path for path in start.parent.iterdir() if _sources(path)}
    if start.name not in beside:
        raise FileNotFoundError(f"there is no code at {start} to make a key from")
    parts = [beside[start.name]]
    for part in parts:  # it grows as imports are found
        imports = " ".join(OWN_IMPORT.findall("\n".join(_sources(part).values())))
        named = beside.keys() & set(re.findall(r"\w+", imports))
        parts += [beside[word] for word in named if beside[word] not in parts]
    return sorted(parts)


@cache
def _sources(part: Path) -> dict[str, str]:
    """A method counts only towards its own key, so that a new one leaves other runs done."""
    files = [part] if part.suffix == ".py" else part.rglob("*.py")
    return {
        file.relative_to(PACKAGE).as_posix(): file.read_text(encoding="utf-8")
        for file in sorted(files)
        if part.is_relative_to(METHODS) == file.is_relative_to(METHODS)
        and not file.name.startswith(".")
    }
