import pytest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path_factory.mktemp("cache")))
