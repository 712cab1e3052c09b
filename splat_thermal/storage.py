"""Where the package's own files and its cache lie, and writes that are either whole or absent."""

import hashlib
import inspect
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from splat_thermal import eviction
from splat_thermal.errors import writing


def shipped(name: str) -> Path:
    """A data folder that lies inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name


def fingerprint(path: Path) -> tuple[str, int, int, int]:
    """What tells that a file is still the one that a cached result came from. A copy can keep all but ctime."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*parts: object) -> str:
    """A short name for `parts`, which must be bytes or have a complete `repr`."""
    state = hashlib.sha256()
    for part in parts:
        state.update(hashlib.sha256(part if isinstance(part, bytes) else repr(part).encode()).digest())
    return state.hexdigest()[:20]


@cache
def _code(package: Path) -> str:
    return digest(*(path.read_bytes() for path in sorted(package.rglob("*.py"))))


def _package(build: Callable) -> Path:
    """The subpackage that a function is written in. A job draws on them all."""
    file, whole = Path(inspect.getfile(getattr(build, "func", build))), Path(__file__).parent
    part = next((folder for folder in file.parents if folder.parent == whole), file.parent)
    return whole if part == whole / "jobs" else part


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, filled by `build` on first use, and again once the code in its package changes.

    Processes that ask together build it once. It stays for as long as this process lives.
    """
    root = Path(os.environ.get("SPLAT_THERMAL_CACHE") or user_cache_path("splat_thermal")).expanduser().absolute()
    folder = root / kind / digest(key, _code(_package(build)))
    with writing(root, "It is the cache: make room there, or set SPLAT_THERMAL_CACHE to another folder."):
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            eviction.claim(root, folder.name)
        finally:
            if not folder.exists():
                eviction.make_room(root)
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            print(f"Waiting for another process, which is making {folder}", file=sys.stderr)
            held = lock.acquire()
        with held:
            if not folder.exists():
                _build(folder, build)
            os.utime(folder)
    return folder


def _build(folder: Path, build: Callable[[Path], object]) -> None:
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir()
        build(partial)
        for path in [*partial.rglob("*"), partial]:
            _flush(path)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _flush(path: Path) -> None:
    """To the disk itself. After a power cut, a file that was only renamed may be empty."""
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file)
        return
    with suppress(OSError):  # Not every system can flush a folder.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def scratch_for(path: Path) -> Path:
    return path.with_name(f".partial.{path.name}")


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is complete. If `durable`, even across a power cut."""
    partial = scratch_for(path)
    with writing(path):
        try:
            yield partial
            if durable:
                _flush(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    if durable:
        _flush(path.parent)


@contextmanager
def new_hdf5(path: Path) -> Iterator[Any]:
    """Written through Python and with no chunks held back. By itself, HDF5 crashes the process on a full disk."""
    import h5py

    with path.open("w+b") as raw, h5py.File(raw, "w", rdcc_nbytes=0) as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with replacing(path, durable=True) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
