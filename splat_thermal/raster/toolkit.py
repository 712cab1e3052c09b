"""What gsplat's first use needs round it: the compiler from NVIDIA's wheels, ninja, and a sign of progress."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import ninja
import torch
from filelock import FileLock
from torch.utils import cpp_extension
from tqdm import tqdm

LOOK_EVERY, QUIET = 1.0, 5.0  # Seconds. Kernels that are already built load within the second of these.
BAR = "{desc}: {n}/{total} files|{bar}| {elapsed} so far"


def _wheels() -> Path | None:
    """The toolkit that the `cuda` extra installs, if it is of torch's CUDA. A machine's own often is not."""
    homes = (Path(folder, "nvidia", f"cu{str(torch.version.cuda).partition('.')[0]}") for folder in sys.path)
    return next((home.absolute() for home in homes if (home / "bin/nvcc").exists()), None)


@contextmanager
def compilers() -> Iterator[None]:
    """The environment in which torch finds its tools, even from a virtual environment that is not activated."""

    def extend(name: str, folder: str) -> None:
        os.environ[name] = os.pathsep.join(filter(None, [folder, os.environ.get(name)]))

    home = _wheels()
    with (
        patch.dict(os.environ),
        patch.object(cpp_extension, "CUDA_HOME", str(home) if home else cpp_extension.CUDA_HOME),
        TemporaryDirectory() as links,
    ):
        extend("PATH", ninja.BIN_DIR)  # Always this one, since another release of it would build everything again.
        if home:  # torch links with -lcudart, and a wheel has that library under its versioned name alone.
            os.environ["CUDA_HOME"] = str(home)
            Path(links, "libcudart.so").symlink_to(home / f"lib/libcudart.so.{home.name.removeprefix('cu')}")
            extend("LIBRARY_PATH", links)
        yield


def _folder(extension: str) -> Path:
    return Path(cpp_extension._get_build_directory(extension, False))


def alone(extension: str) -> FileLock:
    """gsplat deletes an unfinished build, even one that another job of a sweep is still making."""
    return FileLock(_folder(extension).with_suffix(".lock"))


@contextmanager
def progress(extension: str, sources: int) -> Iterator[None]:
    """Counts the files that torch has compiled. gsplat's own spinner is hidden: it says nothing of how far it is."""
    folder, done = _folder(extension), threading.Event()
    title = "Compiling gsplat's kernels, once"

    def watch() -> None:
        while not done.wait(LOOK_EVERY):
            bar.update(len(list(folder.glob("*.o"))) - bar.n)

    with tqdm(desc=title, total=sources, bar_format=BAR, delay=QUIET, miniters=0) as bar, redirect_stdout(StringIO()):
        bar.mininterval = 0 if sys.stderr.isatty() else 2 * QUIET  # A log gets a line now and then.
        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
