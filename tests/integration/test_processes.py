"""Descendants, and every way in which a run can end."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import (
    LOADS,
    RECORDING,
    SANITIZED,
    build,
    domain,
    execute,
    flat,
    kinds,
    quickly_read,
    read,
    record,
    refusal,
    report,
    run,
    run_command,
    succeed,
    total,
)
from stuck import wait_until

WAYS = (
    "fork raw_fork vfork execv execvp execle execlp fexecve posix_spawn posix_spawnp system popen"
)


@pytest.mark.parametrize("way", WAYS.split())
def test_a_child_is_followed_without_an_environment(way):
    answer = record(build("family.c"), way)
    parent = domain(answer)
    assert (total(parent, "in_parent"), total(parent, "in_child")) == (1_000_000, 0)
    child = domain(answer, process=-1)
    assert child["peak_bytes"] == child["live_bytes"] == total(child, "in_child") == 3_000_000
    if way in ("system", "popen"):  # with a shell in between
        assert len({process["pid"] for process in answer["processes"]}) == 3
    else:
        assert len(answer["processes"]) == 2


def test_the_main_process_is_its_last_image():
    answer = record("env", "-i", "/bin/sh", "-c", f"exec {build('spike.c')}")
    main, *earlier = answer["processes"]
    assert (main["command"], main["exit_status"]) == (str(build("spike.c")), 0)
    assert [(process["pid"], process["state"]) for process in earlier] == [
        (main["pid"], "replaced")
    ] * 2


def test_the_summary_turns_to_the_child_of_a_launcher():
    result = run("sh", "-c", f"{build('spike.c')}; true")
    assert "\nHeap peak: 8.00 MiB" in result.stderr
    shell, child = read()["processes"]
    assert child["parent_pid"] == shell["pid"]
    assert "cmd: sh -c" in report("--format=massif")
    assert f"cmd: {build('spike.c')}" in report("--format=massif", "--process=spike")
    assert f"(pid {shell['pid']}) exited" in report("--process", str(shell["pid"]))


@pytest.mark.parametrize(
    "way, status",
    [("exit", 7), ("segv", -signal.SIGSEGV), ("abort", -signal.SIGABRT), ("kill", -signal.SIGKILL)],
)
def test_memwhy_ends_as_the_program_did(way, status):
    answer = record(build("ending.c"), way, status=status)
    assert total(domain(answer), "held") == 5_000_000
    assert answer["processes"][0].get("signal", 0) == max(-status, 0)
    assert os.listdir() == [RECORDING]


@contextmanager
def started(*command):
    with subprocess.Popen(
        run_command(*command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            yield process
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # or Popen would wait for it to end
            raise


def kill_both(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.stdout.read()
    wait_until(lambda: quickly_read("--top=1")["processes"][0]["state"] != "running")


def test_one_path_serves_while_running_after_a_kill_and_after_packing():
    with started(build("ending.c"), "wait") as process:
        process.stdout.readline()
        assert total(domain(read()), "held") == 5_000_000
        assert "was still running" in report()
        assert "still being written" in refusal("pack", RECORDING)
        assert "is being written" in refusal("run", "-o", RECORDING, "true")
        kill_both(process)
    killed = read()
    assert total(domain(killed), "held") == 5_000_000

    Path("moved").mkdir()
    for path in Path().glob(f"{RECORDING}*"):
        path.rename("moved" / path)
    os.chdir("moved")
    for _ in range(2):
        succeed([SANITIZED, "pack", RECORDING])
        assert os.listdir() == [RECORDING]
        assert read() == killed


@pytest.mark.parametrize("moment", range(2))
def test_a_kill_in_the_middle_of_threads_at_work(moment):
    with started(build(LOADS / "churn.c"), 3, 10**9) as process:
        wait_until(lambda: Path(RECORDING).exists() and quickly_read()["processes"][0]["domains"])
        wait_until(lambda: total(domain(quickly_read()), "worker", "live_blocks") >= 3 * 16385 - 50)
        time.sleep(0.013 * moment)
        kill_both(process)
    assert total(domain(read()), "worker", "live_blocks") == pytest.approx(3 * 16385, abs=300)


def test_a_run_in_another_container_is_not_packed():
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if execute([*container, "true"]).returncode:
        pytest.skip("no namespaces can be made here")
    command = [*container, *run_command(build("ending.c"), "wait")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert read()["processes"][0]["state"] == "running"
        assert "still being written" in refusal("pack", RECORDING)
    assert os.listdir() == [RECORDING] and read()["processes"][0]["state"] == "exited"


def test_a_pipe_closes_when_the_program_closes_it():
    ours, theirs = os.pipe()
    command = run_command("bash", "-c", f"exec {theirs}>&-; read")
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs]):
        os.close(theirs)
        assert select.select([ours], [], [], 30)[0] and not os.read(ours, 1)
    os.close(ours)


def test_a_wrappers_lock_is_kept():
    wrapper = (
        "import fcntl, os, sys; file = open('lock', 'w'); fcntl.lockf(file, fcntl.LOCK_EX); "
        "os.set_inheritable(file.fileno(), True); os.execv(sys.argv[1], sys.argv[1:])"
    )
    rival = "import fcntl; fcntl.lockf(open('lock', 'w'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    result = execute([sys.executable, "-c", wrapper, *run_command(sys.executable, "-c", rival)])
    assert "BlockingIOError" in result.stderr


def test_the_program_outlives_memwhy():
    with started(build("ending.c"), "wait") as process:
        process.stdout.readline()
        process.kill()
        process.wait()
        assert read()["processes"][0]["state"] == "running"


def test_a_daemon_outlives_the_command():
    with started(build("ending.c"), "daemon") as process:
        assert process.wait(60) == 7
        assert os.listdir() == [RECORDING]
        assert [found["state"] for found in read()["processes"]] == ["exited", "running"]
        assert process.communicate()[0] == b"ready\nsurvived\n"


@pytest.fixture
def ledger():
    with started(build("ending.c"), "wait") as process:
        process.stdout.readline()
        kill_both(process)
    return next(Path().glob("*/*.ledger"))


@pytest.mark.parametrize("part", ["stub", "ledger"])
def test_ledgers_of_another_version_are_refused_and_left_intact(ledger, part):
    path = Path(RECORDING) if part == "stub" else ledger
    contents = bytearray(path.read_bytes())
    contents[8] = 200
    path.write_bytes(contents)
    for command in "report", "pack":
        assert "ledger version 200" in refusal(command, RECORDING)
    assert path.read_bytes() == contents and ledger.exists()


def test_a_damaged_ledger_gives_what_it_has(ledger):
    sound = ledger.read_bytes()
    ledger.write_bytes(sound[:3000])
    assert "incomplete" in kinds(read())
    assert "damaged" in flat(report())
    used = [at for at, byte in enumerate(sound) if byte and at > 64]
    for start in range(20):
        scribbled = bytearray(sound)
        for at in used[start * 7 :: 150]:
            scribbled[at + start % 4] = 0xFF
        ledger.write_bytes(scribbled)
        assert report()


def test_a_new_run_replaces_a_killed_one(ledger):
    record("true")
    assert os.listdir() == [RECORDING]
