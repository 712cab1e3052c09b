"""Where the package's own files and its cache lie, and writes that are either whole or absent."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from splat_thermal.errors import InputError


def shipped(name: str) -> Path:
    """A data folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name


def fingerprint(path: Path) -> tuple[str, int, int]:
    """What tells that a file is still the one that a cached result came from."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns


def digest(*parts: object) -> str:
    """A short name for `parts`, which must be bytes or have a complete `repr`."""
    state = hashlib.sha256()
    for part in parts:
        state.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return state.hexdigest()[:20]


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, filled by `build` on first use. Processes that ask together build it once."""
    root = Path(os.environ.get("SPLAT_THERMAL_CACHE") or user_cache_path("splat_thermal")) / kind
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the cache {root} ({error.strerror}). Set SPLAT_THERMAL_CACHE.") from error
    folder, partial = root / key, root / f"{key}.partial"
    with FileLock(root / f"{key}.lock"):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is complete."""
    partial = path.with_name(f".partial.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
