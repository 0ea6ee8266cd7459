"""scripts/layers, which checks the includes in src, on small made-up trees."""

from pathlib import Path

import pytest
from harness import ROOT, execute

TABLE = """\
| Folder | Job | May include |
|---|---|---|
| `src/base` | Errors | Nothing |
| `src/model` | Facts, which `report` prints | `base` |
| `src/sources/logs` | Reads logs | `base`, `model` |
| `src/sources/process` | Reads a process | `base`, `model` |
| `src/report` | Prints | `model` |
"""
GOOD_TREE = {
    "base/error.h": "#include <stdio.h>\n",
    "base/error.c": '#include "base/error.h"\n',
    "model/facts.h": '#include "base/error.h"\n/* Not #include "report/text.h" */\n',
    "sources/logs/scan.h": "#include <model/facts.h>\n",
    "sources/logs/readers/gdb.c": '#include "../scan.h"\n#include "base/error.h"\n',
    "sources/process/core.h": '#include "../../model/facts.h"\n',
    "report/text.h": '#include "model/facts.h"\n',
    "report/text.c": '#include "text.h"\n',
}


def faults(changes):
    """The lines that the script prints for the good tree with these files added or replaced."""
    Path("docs").mkdir()
    Path("docs/architecture.md").write_text(TABLE)
    for name, text in {**GOOD_TREE, **changes}.items():
        path = Path("src", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    result = execute([ROOT / "scripts/layers", "."])
    assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
    return result.stdout.splitlines()


def test_a_good_tree_passes():
    assert faults({}) == []


@pytest.mark.parametrize(
    "line",
    [
        '#include "report/text.h"',
        '#include "../report/text.h"',
        "#include <report/text.h>",
        '  #  include"report/text.h"',
        '#include "report/text.h" /* for "print" and <b> */',
    ],
)
def test_an_include_against_the_layers(line):
    assert faults({"model/sites.c": line}) == [
        "src/model/sites.c: model may not include report/text.h"
    ]


@pytest.mark.parametrize(
    ("name", "header", "layer"),
    [
        ("sources/logs/scan.c", "sources/process/core.h", "sources/logs"),
        ("sources/logs/readers/gdb.c", "report/text.h", "sources/logs"),
        ("report/json.c", "base/error.h", "report"),
    ],
    ids=["a sibling folder", "from a subfolder", "a layer that is reached only through another"],
)
def test_a_row_allows_only_what_it_names(name, header, layer):
    assert faults({name: f'#include "{header}"'}) == [
        f"src/{name}: {layer} may not include {header}"
    ]


@pytest.mark.parametrize("name", ["extra/new.c", "sources/new.c", "basement/new.h", "new.c"])
def test_a_folder_that_is_not_in_the_table(name):
    assert faults({name: ""}) == [
        f"src/{name}: its folder is not in the table of docs/architecture.md"
    ]


@pytest.mark.parametrize(
    ("includes", "members"),
    [
        ({"a.h": "b.h", "b.h": "a.h"}, "ab"),
        ({"a.h": "b.h", "b.h": "c.h", "c.h": "a.h", "d.h": "a.h"}, "abc"),
        ({"a.h": "error.h", "b.h": "error.h", "a.c": "b.h", "b.c": "a.h"}, "ab"),
    ],
    ids=["two headers", "three headers", "two source files that call each other"],
)
def test_a_circle_of_includes(includes, members):
    [fault] = faults({f"base/{name}": f'#include "{other}"' for name, other in includes.items()})
    kind, circle = fault.split(": ")
    assert kind == "a circle of includes"
    assert set(circle.split(" -> ")) == {f"base/{member}" for member in members}


def test_a_root_without_sources_does_not_pass():
    Path("docs").mkdir()
    Path("docs/architecture.md").write_text(TABLE)
    result = execute([ROOT / "scripts/layers", "."])
    assert result.returncode == 1 and "there are no C files" in result.stderr
