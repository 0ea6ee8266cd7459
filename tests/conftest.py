import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _program_cache(tmp_path_factory):
    harness.cache = tmp_path_factory.mktemp("programs")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
