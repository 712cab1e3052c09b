"""Keeps the cache within bounds. The entries used longest ago go first, and never one that a live process has used."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

MOST_BYTES = 20 * 10**9
KEY = "[0-9a-f]" * 20  # The cache may be in a folder that holds other things too.


@cache
def _lease(root: Path, process: int) -> BaseFileLock:
    """Held until the process ends, however it ends. The file beside it lists the entries that the process uses."""
    lock = FileLock(root / "users" / f"{uuid4().hex[:20]}.lock", thread_local=False)
    lock.acquire()
    return lock


def claim(root: Path, key: str) -> None:
    (root / "users").mkdir(exist_ok=True)
    with Path(_lease(root, os.getpid()).lock_file).with_suffix(".txt").open("a") as listing:
        listing.write(f"{key}\n")


def _claimed(root: Path) -> set[str]:
    keys = set()
    for lease in root.glob(f"users/{KEY}.lock"):
        with suppress(OSError):
            try:
                with FileLock(lease, blocking=False):
                    lease.with_suffix(".txt").unlink(missing_ok=True)
                    lease.unlink()
            except Timeout:
                keys |= set(lease.with_suffix(".txt").read_text().split())
    return keys


def make_room(root: Path) -> None:
    """Until the cache holds no more than `MOST_BYTES`, nor more than its disk has free. Killed builds' remains go."""
    entries, claimed = [], _claimed(root)
    for lock in root.glob(f"*/{KEY}.lock"):
        with suppress(OSError):  # Another process may be making room too.
            if (folder := lock.with_suffix("")).exists():
                entries.append((folder.stat().st_mtime, sum(file.stat().st_size for file in folder.rglob("*")), lock))
            elif lock.stem not in claimed and lock.parent.name != "users":
                _evict(root, lock)
    total = sum(size for _, size, _ in entries)
    for _, size, lock in sorted(entries):
        with suppress(OSError):
            if total > min(MOST_BYTES, shutil.disk_usage(root).free) and lock.stem not in claimed:
                _evict(root, lock)
                total -= size


def _evict(root: Path, lock: Path) -> None:
    folder, partial = lock.with_suffix(""), lock.with_suffix(".partial")
    with FileLock(lock, blocking=False):
        if lock.stem not in _claimed(root):
            with suppress(FileNotFoundError):
                folder.rename(partial)  # First, so that no half of an entry is ever left under its name.
            shutil.rmtree(partial, ignore_errors=True)
            lock.unlink()
