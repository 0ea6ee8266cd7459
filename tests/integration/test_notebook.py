"""The magics, through a real Jupyter kernel."""

import html
import os
import re

import pytest
from harness import WITH_PACKAGE, flat
from jupyter_client import KernelManager


@pytest.fixture
def cell():
    """Runs a cell, and returns its outputs by kind. The first two cells have run."""
    manager = KernelManager(transport="ipc", ip=os.path.relpath("kernel"))
    manager.start_kernel(env={**os.environ, **WITH_PACKAGE, "IPYTHONDIR": os.getcwd()})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=120)

    def run(code):
        outputs = {}
        client.execute_interactive(
            code,
            timeout=120,
            output_hook=lambda message: outputs.update({message["msg_type"]: message["content"]}),
        )
        return outputs

    run("%load_ext memwhy")
    run("import numpy as np\ndef make(n):\n    return np.ones(n)\nhistory = []")
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def text_of(outputs):
    return flat(outputs["display_data"]["data"]["text/plain"])


def test_a_cell_is_recorded_and_named_as_the_notebook_names_it(cell):
    outputs = cell("%%memwhy\nfor i in range(50):\n    history.append(make(250_000))\nlen(history)")
    text = text_of(outputs)
    assert text.startswith("Memory grows steadily in phase In[3]") and "history keeps it" in text
    assert "In[2]:4 history = [] In[3]:3 history.append(make(250_000))" in text
    assert "make (In[2]:3)" in text and "ipykernel_" not in text.partition("Heap peak")[0]
    assert outputs["execute_result"]["data"]["text/plain"] == "50"
    frame = outputs["display_data"]["data"]["text/html"]
    [page] = re.findall(r'^<iframe [^<>]*sandbox="allow-scripts"[^<>]* srcdoc="([^"]*)">', frame)
    assert html.unescape(page).startswith("<!doctype html>") and "In[3]:3" in page


def test_a_cell_that_fails_has_a_report_and_its_error(cell):
    outputs = cell("%%memwhy\n\nx = make(5_000_000)\n1 / 0")
    assert "38.15 MiB" in text_of(outputs) and "In[3]:3" in text_of(outputs)
    assert outputs["error"]["ename"] == "ZeroDivisionError"
    assert cell("x.size")["execute_result"]["data"]["text/plain"] == "5000000"


def test_the_results_of_cells_are_one_keeper(cell):
    for _ in range(5):
        cell("make(2_500_000)")
    text = text_of(cell("%memwhy keepers"))
    assert re.search(r"Out, a global dict, keeps 95\.\d\d MiB in 5 items", text)
    assert "%reset -f out" in text


def test_the_last_traceback_is_a_keeper_and_the_advice_frees_it(cell):
    cell("def fail():\n    batch = make(20_000_000)\n    raise MemoryError\nfail()")
    text = text_of(cell("%memwhy keepers"))
    assert re.search(r"batch in sys.last_traceback keeps 152\.(59|63) MiB", text)  # by page size
    assert "running `1/0`, and then call gc.collect()" in text
    cell("1/0")
    cell("import gc; gc.collect()")
    assert "152.59 MiB" not in text_of(cell("%memwhy keepers"))


def test_a_wrong_use_says_what_is_right(cell):
    assert "`%memwhy keepers`" in cell("%memwhy nonsense")["stream"]["text"]


def test_a_quoted_path_and_a_semicolon(cell):
    assert "execute_result" not in cell('%%memwhy "a b.mwhy"\nlen(history);')
    assert os.path.exists("a b.mwhy")
