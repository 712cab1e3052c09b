import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from splat_thermal.errors import InputError, reading
from splat_thermal.storage import cached, digest, fingerprint, replacing, shipped


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path / "cache"))


def test_those_who_ask_together_build_once(tmp_path):
    builds, together = [], threading.Barrier(4)

    def ask(_):
        together.wait()
        return cached("kind", "key", lambda folder: builds.append((folder / "result").write_text("made")))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ask, range(4))) == {tmp_path / "cache/kind/key"}
    assert len(builds) == 1
    assert (tmp_path / "cache/kind/key/result").read_text() == "made"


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
        cached("kind", "key", print)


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
