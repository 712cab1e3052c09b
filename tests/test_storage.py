import os
import runpy
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from splat_thermal import eviction, storage
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import cached, digest, fingerprint, replacing, shipped


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path / "cache"))


def fill(folder):
    (folder / "data").write_bytes(bytes(1000))


def test_an_entry_is_built_again_once_the_code_beside_its_builder_changes(tmp_path):
    (tmp_path / "builder.py").write_text("def build(folder): pass")
    build, folders = runpy.run_path(tmp_path / "builder.py")["build"], []
    for helper in ("a = 1", "a = 2", "a = 1"):
        (tmp_path / "helper.py").write_text(helper)
        storage._code.cache_clear()
        folders.append(cached("kind", "key", build))
    assert folders[0] == folders[2] != folders[1]


def test_the_entries_used_longest_ago_go_but_none_in_use_and_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "user.py").write_text(
        "from splat_thermal.storage import cached\n"
        "for key in 'abca': print(cached('kind', key, lambda to: (to / 'data').write_bytes(bytes(1000))), flush=True)\n"
        "cached('kind', 'killed', lambda to: print(to, flush=True) or input())"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    (own := tmp_path / "cache/holiday" / ("a" * 20)).mkdir(parents=True)
    fill(own)
    monkeypatch.setattr(eviction, "MOST_BYTES", 0)
    with subprocess.Popen([sys.executable, tmp_path / "user.py"], stdin=-1, stdout=-1, text=True) as user:
        a, b, c, _, half = (user.stdout.readline().strip() for _ in range(5))
        ours = cached("kind", "ours", fill)
        assert all(map(os.path.exists, [a, b, c, half]))
        user.kill()
    os.utime(b, (0, 0))
    monkeypatch.setattr(eviction, "MOST_BYTES", 3000)
    cached("kind", "more", fill)
    assert list(map(os.path.exists, [a, b, c, half, ours, own])) == [True, False, True, False, True, True]
    monkeypatch.setattr(shutil, "disk_usage", lambda _, usage=shutil.disk_usage(tmp_path): usage._replace(free=0))  # noqa: B008
    cached("kind", "yet more", fill)
    assert list(map(os.path.exists, [a, c, ours, own])) == [False, False, True, True]
    assert len(list(tmp_path.glob("cache/*/*.lock"))) == 4  # Of our three entries, and of this process.


def test_those_who_ask_together_build_once(tmp_path):
    builds, together = [], threading.Barrier(4)

    def ask(_):
        together.wait()
        return cached("kind", "key", lambda folder: builds.append((folder / "result").write_text("made")))

    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(ask, range(4)))
    assert len(builds) == 1
    assert folder.parent == tmp_path / "cache/kind" and (folder / "result").read_text() == "made"


def test_an_interrupted_build_leaves_nothing_for_the_next():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("kind", "key", interrupted)
    folder = cached("kind", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_cache_that_cannot_be_made_names_the_setting(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="SPLAT_THERMAL_CACHE"):
        cached("kind", "key", fill)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    path = tmp_path / "model.ply"
    with replacing(path) as scratch:
        scratch.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("ne")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_keys_tell_their_parts_apart_and_follow_files(tmp_path):
    assert len({digest("a", "bc"), digest("ab", "c"), digest((1, 23)), digest((12, 3)), digest(b"abc")}) == 5
    path = tmp_path / "file"
    path.write_text("a")
    before = digest(fingerprint(path))
    assert digest(fingerprint(path)) == before
    path.write_text("ab")
    assert digest(fingerprint(path)) != before
    before, dated = fingerprint(path), path.stat()
    while path.stat().st_ctime_ns == dated.st_ctime_ns:  # As `cp -p` would.
        path.write_text("cd")
    os.utime(path, ns=(dated.st_atime_ns, dated.st_mtime_ns))
    assert fingerprint(path) != before


def test_shipped_folders_are_found_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert shipped("assets").is_dir()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyError("intrinsics"), r"missing \(intrinsics\)"),
        (OSError("cut\n short"), "cut short"),
        (InputError("x"), "^x$"),
    ],
)
def test_a_librarys_error_becomes_one_line(tmp_path, error, message):
    with pytest.raises(InputError, match=message), reading(tmp_path, "the thing"):
        raise error
