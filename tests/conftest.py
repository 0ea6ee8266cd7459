from fnmatch import fnmatchcase
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _program_cache(tmp_path_factory):
    harness.cache = tmp_path_factory.mktemp("programs")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--only", metavar="LIST", help="a file of patterns for the tests to run")
    parser.addoption("--without", metavar="LIST", help="a file of patterns for tests to leave out")


def pytest_collection_modifyitems(config, items):
    path = config.getoption("only") or config.getoption("without")
    if not path:
        return
    patterns = [line for line in Path(path).read_text().splitlines() if line[:1] not in ("", "#")]

    def is_wanted(item):
        name = f"{item.path.name}::{item.name}"
        return any(fnmatchcase(name, each) for each in patterns) == bool(config.getoption("only"))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
