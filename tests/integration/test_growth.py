"""Growth of live blocks: what is found, where, and that the pace of the run does not matter."""

import re

import pytest
from harness import MEMWHY, RECORDING, build, execute, flat, functions, kinds, read, record, run
from seeded import PACES, mistakes

MIB = 1 << 20


def growth_of(answer):
    return answer["processes"][0].get("growth", [])


@pytest.mark.parametrize("pause", ["0", "1000"])
@pytest.mark.parametrize(
    ("shape", "place"),
    [
        ("growth", "remember"),
        ("after a peak", "remember"),
        ("list", "append"),
        ("vector", "append"),
        ("epochs", "end_epoch"),
        ("many rows", "add_rows"),
        ("few rows", "add_rows"),
        *[
            (shape, None)
            for shape in ["spike", "plateau", "cache", "hill", "full vector", "layers"]
        ],
    ],
)
def test_shapes(shape, place, pause):
    answer = record(build("shapes.c"), shape, pause)
    places = [functions(each)[0] for each in growth_of(answer) if "sign" not in each]
    assert (answer["verdict"], places) == (("growing", [place]) if place else ("clean", []))


@pytest.mark.parametrize(
    ("shape", "kind", "phrase"),
    [("spike", "spike", "came through burst"), ("plateau", "plateau", "remember")],
)
def test_what_does_not_grow_is_described(shape, kind, phrase):
    assert phrase in flat(run(build("shapes.c"), shape, "3000").stderr)
    assert kinds(read())[0] == kind


@pytest.mark.parametrize("pace", PACES)
def test_seeded_programs(pace):
    assert mistakes(range(100 if pace == "flat" else 20), pace) == []


@pytest.mark.parametrize("command", [("run", "--sample"), ("check",)], ids=" ".join)
def test_seeded_programs_sampled_and_checked(command):
    assert mistakes(range(15), "flat", command) == []


def test_the_rates_agree_with_the_total():
    summary = flat(run(build("shapes.c"), "growth", "1000").stderr)
    [growth] = growth_of(read())
    assert (growth["bytes"], growth["blocks"], growth["steps"]) == (50 * MIB, 200, 200)
    assert growth["bytes_per_step"] * growth["steps"] == growth["bytes"]
    seconds = (growth["end_time_ns"] - growth["start_time_ns"]) / 1e9
    assert growth["bytes_per_second"] * seconds == pytest.approx(growth["bytes"], rel=0.001)
    assert "has gathered 50.00 MiB (52,428,800 bytes) in 200 blocks" in summary
    assert "256.0 KiB in each of 200 steps" in summary


@pytest.mark.parametrize("steps", ["500", "900"])
def test_the_first_screen_is_about_the_leak_and_not_the_weights(steps):
    summary = run(build("growth/small_leak.c", "-O0"), "7", steps).stderr
    assert "(growing)" in summary and re.search(r"100.0% +leak +small_leak.c", summary)
    assert "steady" not in summary.replace("steadily", "")


def test_a_leak_of_one_percent_is_a_finding():
    answer = record(build("growth/small_leak.c", "-O0"), "2", "21")
    assert (answer["verdict"], kinds(answer)[0]) == ("clean", "growth")
    assert answer["findings"][0]["summary"].startswith("leak (small_leak.c")


def test_check_keeps_the_sentence_about_growth():
    command = [MEMWHY, "check", "-o", RECORDING, build("growth/small_leak.c", "-O0"), "0", "100"]
    summary = flat(execute(command).stderr)
    assert "(leak)" in summary and "97.7 KiB in each of 100 steps" in summary


def test_every_growing_place_is_reported_the_largest_first():
    answer = record(build("growth/kinds.c"), "three places")
    assert [functions(each)[0] for each in growth_of(answer)] == ["large", "middling", "small"]
    assert kinds(answer).count("growth") == 3


@pytest.mark.parametrize(
    ("kind", "verdict", "sign"),
    [
        ("many stacks", "growing", None),
        ("a tree", "clean", "no-repeat"),
        ("then a summary", "growing", None),
        ("stops", "clean", "filled"),
        ("then computes", "clean", "loaded"),
        ("then other work", "clean", "loop-ended"),
    ],
)
def test_signs(kind, verdict, sign):
    answer = record(build("growth/kinds.c"), kind)
    assert (answer["verdict"], growth_of(answer)[0].get("sign")) == (verdict, sign)


@pytest.mark.parametrize("kind", ["late", "late, with one block kept from the start"])
def test_a_leak_that_starts_late_at_a_busy_site(kind):
    answer = record(build("growth/kinds.c"), kind)
    assert answer["verdict"] == "growing"
    assert growth_of(answer)[0]["bytes_per_step"] == pytest.approx(100_000, rel=0.2)


def test_an_installed_tool_that_builds_until_its_end():
    script = 'BEGIN { for (i = 0; i < 400000; i++) kept[i] = sprintf("%200d", i) }'
    answer = record("awk", script)
    assert (answer["verdict"], growth_of(answer)[0]["sign"]) == ("unknown", "finished-tool")


def test_an_installed_interpreter_runs_the_users_code():
    answer = record("perl", "-e", "push @kept, 'x' x 300 . $_ for 1..100000")
    assert answer["verdict"] == "growing"
