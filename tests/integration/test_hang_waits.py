"""memwhy hang on the waits that record no owner: Python's, Rust's, the kernel's and MPI's."""

import contextlib
import os
import shutil
from pathlib import Path

import healthy
import orders
import pytest
from harness import (
    MEMWHY,
    PROGRAMS,
    SANITIZED,
    SUPPORTED,
    build,
    kinds,
    line_of,
    parse,
    python_for,
    refusal,
    succeed,
)
from stuck import (
    cycle_of,
    family_of,
    first_screen,
    look,
    look_text,
    mpi,
    places,
    settle,
    started,
    wait_until,
)


def at(marker, source="stuck.py"):
    return f"{source}:{line_of(f'waits/{source}', marker)}"


@contextlib.contextmanager
def python(way, version="system"):
    is_busy = way == "task_locks"  # its loop never rests
    with started(python_for(version), PROGRAMS / "waits/stuck.py", way, running=is_busy) as process:
        if not is_busy:
            settle(process)
        yield process


def both_answers(process):
    """The JSON and the first screen of one look, by way of its recording."""
    live = look("--record=look.mwhy", process.pid)
    again = parse(succeed([SANITIZED, "report", "--format=json", "look.mwhy"]))
    assert (again["verdict"], again["findings"]) == (live["verdict"], live["findings"])
    return live, first_screen(succeed([SANITIZED, "report", "look.mwhy"]))


@pytest.mark.parametrize("version", SUPPORTED)
def test_two_locks_beside_a_heartbeat(version):
    with python("two_locks", version) as process:
        answer, screen = both_answers(process)
    reader, writer = cycle_of(answer)
    assert [(t["name"], t["lock"]) for t in (reader, writer)] == [
        ("reader", "store_lock"),
        ("writer", "cache_lock"),
    ]
    assert (reader["holder"], reader["holder_is_inferred"]) == (writer["tid"], False)
    assert f"stuck.py:{reader['taken_at']['line']}" == at("writer takes")
    assert screen.startswith("Deadlock:")
    for marker in ["reader takes", "reader waits", "writer takes", "writer waits"]:
        assert at(marker) in screen


PYTHONS_DEADLOCKS = {
    "twice": ["waits for itself", "the lock self.lock"],
    "join_under_lock": ["wait for each other", '"worker" to end'],
    "at_exit": ["an item from a queue"],
    "task_done": ["1 item of that queue", "(jobs)", at("main waits"), at("worker waits")],
    "dead_future": ["has died", "KeyError: price", at("producer dies")],
    "nested_futures": ["an executor's workers all wait"],
    "future_under_lock": ["wait for each other", "a future's result"],
    "dead_task": ["Task producer has died", "KeyError: price", at("task dies"), at("task waits")],
    "task_locks": ["tasks Task-2 and Task-3 wait for each other", at("task takes")],
    "dead_worker": ["worker was replaced, and its task is lost", at("pool waits")],
    "fork_with_lock": ["left behind by fork", at("child waits"), at("parent waits")],
    "dead_worker_and_join": ["worker was replaced, and its task is lost"],
    "dead_worker_and_long_timeout": ["worker was replaced, and its task is lost"],
    "fork_with_lock_in_executor": ["left behind by fork", "the lock cache_lock"],
    "futures_under_lock": ["wait for each other", "some futures"],
    "as_completed_in_task": ["waits for itself", "some futures"],
    "wrapped_locks": ["Likely deadlock", at("wrapper takes")],
    "process_locks": ["Deadlock: processes", "the lock locks["],
}


@pytest.mark.parametrize("version", SUPPORTED)
@pytest.mark.parametrize("way", PYTHONS_DEADLOCKS)
def test_pythons_deadlocks(way, version):
    with python(way, version) as process:
        screen = first_screen(look_text(process.pid))
    assert "(deadlock)" in screen
    assert [phrase for phrase in PYTHONS_DEADLOCKS[way] if phrase not in screen] == [], screen


@pytest.mark.parametrize("way", ["splice_from_empty_pipe", "splice_into_full_pipe"])
def test_a_splice_waits_like_a_read_or_a_write(way):
    with python(way) as process:
        assert look(process.pid)["verdict"] == "deadlock"


def test_a_lock_deep_inside_a_structure():
    with started(build("waits/members.c", "-fopenmp")) as process:
        assert len(cycle_of(look(process.pid))) == 2


def test_tasks_of_a_busy_loop_are_found_at_every_look():
    with python("task_locks") as process:
        verdicts = [look("--interval=0.02", process.pid)["verdict"] for _ in range(20)]
    assert verdicts == ["deadlock"] * 20


def test_tasks_in_json():
    with python("dead_task") as process:
        answer, _ = both_answers(process)
    waiting, dead = answer["processes"][0]["tasks"]
    assert (waiting["state"], waiting["call"], waiting["lock"]) == (
        "deadlocked",
        "Queue.get",
        "items",
    )
    assert (dead["name"], dead["exception"]) == ("producer", "KeyError: price")
    assert "{}:{}".format(*places(dead)[0]) == at("task dies")


@pytest.mark.parametrize(
    ("way", "phrase"),
    [
        ("dead_future_beside_heartbeat", "a task that used the same object has died"),
        ("signal_only", "only a signal"),
        ("until_interrupted", "only a signal"),
        ("lock_as_signal", "another thread may release"),
        ("released_by_timer", "another thread may release"),
        ("released_by_callback", "another thread may release"),
        ("blocked_loop", "blocks its event loop"),
    ],
)
def test_what_may_still_be_woken_is_unknown(way, phrase):
    with python(way) as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == "unknown" and phrase in screen


@pytest.mark.parametrize(
    ("way", "phrase"),
    [
        ("handled_exception", "No threads wait for each other"),
        ("full_pipe_while_polling", "only this process can read it"),
        ("stopped_child", "has been stopped"),
    ],
)
def test_what_can_be_woken_still_gets_its_cause(way, phrase):
    with python(way) as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == "no-deadlock" and phrase in screen


def test_a_ring_of_a_thousand_locks():
    with python("long_ring") as process:
        assert len(cycle_of(look(process.pid))) == 1000


@pytest.mark.parametrize(
    ("way", "verdict"), [("alone", "deadlock"), ("timer", "no-deadlock"), ("signal", "unknown")]
)
def test_a_condition_inside_functions_with_libcs_names(way, verdict):
    with started(build("waits/conditions.cc"), way) as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == verdict and "a condition variable" in screen


def test_a_core_has_pythons_holders():
    with python("two_locks") as process:
        succeed(["gcore", "-o", "core", process.pid])
    cycle = cycle_of(look("--core", next(Path().glob("core*"))))
    assert {thread["lock"] for thread in cycle} == {"cache_lock", "store_lock"}


def test_a_free_threaded_pythons_locks_are_not_read():
    with python("two_locks", "3.14t") as process:
        assert look(process.pid)["verdict"] == "unknown"


@pytest.mark.parametrize("language", orders.KINDS)
def test_seeded_orders(language):
    orders.check(language, range(24))


def test_a_paused_thread_that_waits_for_a_processor_has_not_moved():
    """The threads share one processor with busy loops."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    cycle = [build("waits/orders.c", "-fopenmp"), "readers", "heap", "join"]
    cycle += [f"{lock},{(lock + 1) % 8}" for lock in range(8)]
    loops = "for i in 1 2 3 4 5 6; do while :; do :; done & done; echo ready; wait"
    with (
        started(*pinned, "nice", "-n", "3", *cycle) as process,
        started(*pinned, "sh", "-c", loops, running=6),
    ):
        assert {look(process.pid)["verdict"] for _ in range(50)} == {"deadlock"}


def cycles_of_processes(answer):
    assert answer["verdict"] == "deadlock"
    return [sorted(cycle) for process in answer["processes"] for cycle in process["deadlocks"]]


@pytest.mark.parametrize("way", ["full_pipe", "sockets"])
def test_the_other_end_is_followed_from_either_side(way):
    with python(way) as process:
        pids = family_of(process.pid)
        for pid in pids:
            assert cycles_of_processes(look(pid)) == [sorted(pids)] * 2


@pytest.mark.parametrize("kind", ["flock", "posix", "open-file"])
def test_locks_on_files(kind):
    with started(build("waits/files.c"), kind) as process:
        settle(process)
        assert cycles_of_processes(look(process.pid)) == [sorted(family_of(process.pid))] * 2


def test_a_shell_that_waits_for_a_deadlocked_child():
    with started("sh", "-c", f"{build('locks.c')} plain; true") as process:
        settle(process)
        screen = first_screen(look_text(process.pid))
    assert "wait for each other" in screen and f"Its parent, process {process.pid}" in screen


def test_go_is_unknown_and_has_its_own_command():
    succeed(["go", "build", "-o", "locks", PROGRAMS / "waits/locks.go"])
    with started("./locks") as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == "unknown" and "locks of Go" in screen and "dlv attach" in screen


@pytest.mark.parametrize("name", healthy.NAMES)
def test_healthy_programs(name):
    healthy.check(name, 3)


def test_ranks_that_all_send():
    with mpi(2, "sends") as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == "deadlock" and "every rank waits in MPI_Send" in screen
    assert at("both send", "mpi.c") in screen


@pytest.mark.parametrize(
    ("way", "phrase"),
    [("leaves", "is in MPI_Finalize"), ("requests", "every rank waits in MPI_Wait")],
)
def test_ranks_that_wait_outside_a_collective(way, phrase):
    with mpi(2, way) as process:
        answer, screen = both_answers(process)
    assert answer["verdict"] == "deadlock" and phrase in screen


def test_spinning_ranks_get_the_same_answer_wherever_they_are_caught():
    with mpi(2, "requests") as process:
        assert {look(process.pid)["verdict"] for _ in range(8)} == {"deadlock"}


def merged(*recordings):
    answer = parse(succeed([SANITIZED, "report", "--format=json", *recordings]))
    return answer, first_screen(succeed([SANITIZED, "report", *recordings]))


def assert_rank_2_is_odd(answer, screen):
    assert answer["verdict"] == "deadlock"
    assert screen.startswith(
        "Likely deadlock: rank 2 is in MPI_Bcast, while 3 others are in MPI_Barrier"
    )
    assert screen.index(at("astray", "mpi.c")) < screen.index(at("with the others", "mpi.c"))


def test_ranks_that_were_recorded_apart():
    with mpi(4, "odd") as process:
        for pid in family_of(process.pid)[1:]:
            assert look("--record=%h.%p.mwhy", pid)["verdict"] == "unknown"
    recordings = sorted(Path().glob("*.mwhy"))
    assert_rank_2_is_odd(*merged(*recordings))
    answer, screen = merged(*recordings[1:])
    assert answer["verdict"] == "unknown" and "missing-ranks" in kinds(answer)

    # A large job is read in another way. Recordings of idle processes make it large.
    with started(build("locks.c"), "polling") as process:
        look("--record=idle", process.pid)
    copies = [shutil.copy("idle", f"idle{number}") for number in range(70)]
    assert_rank_2_is_odd(*merged(*copies, *recordings))


def test_ranks_that_stalled_under_hang_after():
    run = [MEMWHY, "run", "-q", "-o", "%r.mwhy", "--hang-after=0.5", "--"]
    with mpi(4, "odd", *run):
        wait_until(lambda: len(list(Path().glob("*/stall*"))) == 4)
    recordings = sorted(Path().glob("?.mwhy"))
    assert_rank_2_is_odd(*merged(*recordings))
    succeed([MEMWHY, "run", "-q", "-o", "idle", "true"])
    copies = [shutil.copy("idle", f"idle{number}") for number in range(70)]
    assert_rank_2_is_odd(*merged(*copies, *recordings))


def test_a_recording_replaces_no_other_file():
    Path("notes").write_text("mine")
    with started(build("locks.c"), "plain") as process:
        assert "notes" in refusal("hang", "--record=notes", process.pid)
        assert "a file each" in refusal("hang", "--record=a", "-o", "a", process.pid)
    assert Path("notes").read_text() == "mine"
