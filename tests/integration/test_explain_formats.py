"""explain, on formats whose producers need a GPU or root. These logs are made up here, in the
wording of each producer's source."""

import gzip
import random
import re
from pathlib import Path

import pytest
from harness import RECORDING, SANITIZED, execute, explain, explain_text, flat, kinds, refusal, run
from logs import GIB, MIB, TRACEBACK, save, screen, torch
from mangle import MANGLERS


def oom(answer, event=0):
    return answer["processes"][event]["oom"]


def human(size):
    return f"{size}B" if size < 1024 else f"{size / MIB:.2f}MiB"


def bfc(chunks, request, limit=None, name="GPU_0_bfc", gap=0):
    """`chunks` are sizes by address, negative for a hole. The hole of size `gap` is in no bin."""
    pool = sum(map(abs, chunks))
    in_use = sum(size for size in chunks if size > 0)
    lines = [
        f"Allocator ({name}) ran out of memory trying to allocate {human(request)} "
        f"(rounded to {request})requested by op MatMul",
        f"BFCAllocator dump for {name}",
    ]
    for index in range(21):
        inside = [size for size in chunks if min(20, (abs(size) >> 9).bit_length()) == index]
        inside = [size for size in inside if size != -gap]
        used = [size for size in inside if size > 0]
        lines.append(
            f"Bin ({256 << index}): \tTotal Chunks: {len(inside)}, Chunks in use: {len(used)}. "
            f"{human(sum(map(abs, inside)))} allocated for chunks. {human(sum(used))} in use in "
            f"bin. {human(sum(used))} client-requested in use in bin."
        )
    lines.append(f"Next region of size {pool}")
    address = 0x7F0000000000
    for number, size in enumerate(chunks):
        state = "InUse" if size > 0 else "Free "
        lines.append(f"{state} at {address:x} of size {abs(size)} next {number + 1}")
        address += abs(size)
    lines.append(f"Sum Total of in-use chunks: {human(in_use)}")
    lines.append(f"Total bytes in pool: {pool} memory_limit_: {limit or pool} available bytes: 0")
    if gap:
        lines.append(f"Spatial partitioning summary for lower end: central gap {human(gap)}, and")
    head = "2031-01-02 03:04:05.678: I tsl/framework/bfc_allocator.cc:1065] "
    stats = f"Stats: \nLimit: {limit or pool:20}\nInUse: {in_use:20}\nLargestFreeBlock: {0:12}\n\n"
    return "".join(head + line + "\n" for line in lines) + head + stats


CHECKERED = [4 * MIB, -2 * MIB] * 30 + [4 * MIB, -3 * MIB]


KERNEL = """[91.100] worker 3 invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
[91.101] memory: usage 4194304kB, limit 4194304kB, failcnt 52
[91.102] memory+swap: usage 4194304kB, limit 9007199254740988kB, failcnt 0
[91.103] [  pid  ]   uid  tgid total_vm      rss rss_anon rss_file rss_shmem pgtables_bytes swapents oom_score_adj name
[91.104] [    700]  1000   700   900000   262144   262144        0         0  4096000        0             0 loader
[91.104] [    701]  1000   701   900000   262144   262144        0         0  4096000        0             0 loader
[91.104] [    702]  1000   702   900000   262144   262144        0         0  4096000        0             0 loader
[91.105] [    650]  1000   650   900000   262200   262200        0         0  4096000        0           500 main (x)
[91.106] oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),oom_memcg=/jobs/7,task_memcg=/jobs/7,task=main (x),pid=650,uid=1000
[91.107] Memory cgroup out of memory: Killed process 650 (main (x)) total-vm:3600000kB, anon-rss:1048800kB, file-rss:0kB, shmem-rss:0kB, UID:1000
"""  # noqa: E501


@pytest.mark.parametrize(
    ("chunks", "request_bytes", "limit", "verdict", "hole"),
    [
        ([4 * MIB] * 50 + [-MIB], 4 * MIB, None, "retained", MIB),
        (CHECKERED, 8 * MIB, None, "fragmented", 3 * MIB),
        ([256, -64 * MIB], GIB, None, "oversized", 64 * MIB),
        ([64 * MIB, -MIB], 8 * MIB, GIB, "other-process", MIB),
    ],
)
def test_a_bfc_dump(chunks, request_bytes, limit, verdict, hole):
    answer = explain(save(bfc(chunks, request_bytes, limit)))
    assert answer["verdict"] == verdict
    assert oom(answer)["largest_free_bytes"] == hole
    assert oom(answer)["in_use_bytes"] == sum(size for size in chunks if size > 0)


@pytest.mark.parametrize("lost", [None, "Spatial", " at 7f"])
def test_a_central_gap_is_free_although_it_is_in_no_bin(lost):
    lines = bfc([40 * MIB, -24 * MIB, 36 * MIB], 30 * MIB, gap=24 * MIB).splitlines(keepends=True)
    found = oom(explain(save("".join(line for line in lines if not lost or lost not in line))))
    assert (found["in_use_bytes"], found["largest_free_bytes"]) == (76 * MIB, 24 * MIB)


def test_a_hole_at_the_other_end_is_of_no_use():
    summary = (
        "Allocator memory summary: rounded request 8.00MiB, total free in pool 21.00MiB, largest "
        "free chunk usable by lower end 1.00MiB, unallocated bytes 0B, pool size 64.00MiB, pool "
        "limit 64.00MiB\n"
    )
    text = bfc([40 * MIB, -MIB, MIB, -20 * MIB, 2 * MIB], 8 * MIB, gap=MIB)
    answer = explain(save(text.replace("Total bytes in pool", summary + "Total bytes in pool")))
    assert (answer["verdict"], oom(answer)["largest_free_bytes"]) == ("fragmented", MIB)


def test_expandable_segments_are_not_advised_when_they_are_on():
    text = torch(used="25.00 GiB", idle="13.00 GiB")
    assert "expandable_segments:True" in screen(text)
    for gap in " ", "\n":
        is_on = text.replace(" If reserved", gap + "expandable_segments is enabled. If reserved")
        assert "expandable_segments:True" not in screen(is_on) and "on already" in screen(is_on)


@pytest.mark.parametrize(
    ("size", "words"), [("20.00 GiB", "is"), ("400.00 MiB", "of the cache lies free")]
)
def test_the_private_pools_of_cuda_graphs(size, words):
    pools = f"by PyTorch, with {size} allocated in private pools (e.g., CUDA Graphs), and"
    text = torch().replace("by PyTorch, and", pools)
    assert f"{size} {words} in the private pools of CUDA graphs" in screen(text)
    assert oom(explain("log"))["in_use_bytes"] == 37 * GIB


def test_a_request_that_the_memory_fraction_rejects():
    answer = explain(
        save(
            "torch.OutOfMemoryError: CUDA out of memory. Allocation was preemptively rejected "
            "because it would exceed per_process_memory_fraction limit. Requested size: 3.00 GiB"
        )
    )
    assert oom(answer)["requested_bytes"] == 3 * GIB and "memory-fraction" in kinds(answer)


def test_the_map_shows_where_the_hole_is():
    text = explain_text(save(bfc([50 * MIB, -25 * MIB, 25 * MIB], 30 * MIB)))
    rows = text.split("The pool, by address\n")[1].splitlines()[:4]
    assert [set(row.strip()) for row in rows] == [{"#"}, {"#"}, {"."}, {"#"}]


def test_the_newest_wording():
    answer = explain(
        save(
            "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.00GiB (rounded to "
            "2147483648) from the low end requested by op \n"
            "Allocator memory summary: rounded request 2.00GiB, total free in pool 3.00GiB, "
            "largest free chunk usable by low end 1.50GiB, unallocated bytes 0B, pool size "
            "16.00GiB, pool limit 16.00GiB\n"
        )
    )
    assert answer["verdict"] == "fragmented"
    assert (oom(answer)["in_use_bytes"], oom(answer)["largest_free_bytes"]) == (13 * GIB, 1.5 * GIB)


def test_a_retry_warning_is_not_a_failure():
    warning = (
        "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.05GiB with freed_by_count=0. "
        "The caller indicates that this is not a failure, but this may mean that there could be "
        "performance gains if more memory were available.\n"
    )
    answer = explain(save(warning * 3))
    assert (answer["verdict"], kinds(answer)) == ("unknown", ["retry-warning"])
    assert "oom" not in answer["processes"][0]
    assert explain(save(warning + bfc(CHECKERED, 8 * MIB)))["verdict"] == "fragmented"


def test_a_traceback_after_a_dump_is_the_failures():
    error = (
        "ResourceExhaustedError: OOM when allocating tensor with shape[1024,2048] and type float"
    )
    text = bfc(CHECKERED, 8 * MIB) + TRACEBACK + error
    assert "came from main (train.py:41): loss = model(batch)" in screen(text)
    assert len(explain("log")["processes"]) == 1
    assert "train.py" not in screen(bfc(CHECKERED, 8 * MIB) + TRACEBACK + "KeyboardInterrupt\n")


def test_an_elixir_traceback():
    assert "came from Search.rank/2 (search.ex:12)" in screen(
        "** (RuntimeError) Out of memory while trying to allocate 4096 bytes.\n"
        "    (exla 0.9.0) lib/exla/executable.ex:56: EXLA.Executable.unwrap!/1\n"
        "    (search 0.1.0) lib/search.ex:12: Search.rank/2\n"
    )


def test_a_notebooks_traceback():
    assert "In[7]:3" in screen(
        "OutOfMemoryError      Traceback (most recent call last)\nCell In[7], line 3\n"
        "      2 x = load()\n----> 3 y = model(x)\n\n"
        "File /venv/lib/python3.12/site-packages/torch/nn/module.py:15, in Module.call(self, x)\n"
        "---> 15     return self.forward(x)\n\n" + torch()
    )


@pytest.mark.parametrize(
    ("text", "verdict", "limit"),
    [
        (torch(), "retained", 40),
        (torch(used="25.00 GiB", idle="13.00 GiB"), "fragmented", 40),
        (torch(request="90.00 GiB"), "oversized", 40),
        (torch(request="more than 1EB memory"), "oversized", 40),
        (torch(used="4.00 GiB"), "other-process", 40),
        (
            torch(used="4.00 GiB", others="Process 7 has 5.00 GiB memory in use. "),
            "other-process",
            40,
        ),
        (torch(others="Process 7 has 39.00 GiB memory in use. "), "retained", 40),
        (torch(used="9.00 GiB", free="29.00 GiB", others="10.00 GiB allowed; "), "retained", 10),
        (torch().replace("CUDA", "HIP").replace("capacity", "capacty"), "retained", 40),
        (
            "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 8.00 GiB total capacity; 4.00 "
            "GiB already allocated; 0 bytes free; 7.00 GiB reserved in total by PyTorch)",
            "fragmented",
            8,
        ),
        (
            "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 8.00 GiB total capacity; 6.50 "
            "GiB already allocated; 512.00 MiB free; 9.00 MiB cached)",
            "retained",
            8,
        ),
        (
            "Allocation on device 0 would exceed allowed memory. (out of memory)\n"
            "Currently allocated     : 7.00 GiB\nRequested               : 2.00 GiB\n"
            "Device limit            : 8.00 GiB\nFree (according to CUDA): 0 bytes\n"
            "PyTorch limit (set by user-supplied memory fraction)\n    : 17179869184.00 GiB\n",
            "retained",
            8,
        ),
    ],
)
def test_pytorchs_wordings(text, verdict, limit):
    answer = explain(save(text))
    assert (answer["verdict"], oom(answer)["limit_bytes"]) == (verdict, limit * GIB)


@pytest.mark.parametrize(("start", "events"), [("Bin (256)", 2), ("Next region", 2), ("Limit:", 1)])
def test_a_dump_without_a_heading_is_told_by_the_order_of_its_parts(start, events):
    text = bfc(CHECKERED, 8 * MIB)
    assert len(explain(save(text + text[text.index(start) :]))["processes"]) == events


def test_a_message_without_figures_is_no_guess():
    answer = explain(save(TRACEBACK + "RuntimeError: CUDA error: out of memory\n"))
    assert (answer["verdict"], list(oom(answer))) == ("unknown", ["stack"])


@pytest.mark.parametrize("form", ["[rank{}]", "[1,10{}]<stderr>"])
def test_interleaved_ranks_are_kept_apart(form):
    first, second = form.format(0), form.format(1)
    one = (TRACEBACK + torch()).splitlines()
    other = (TRACEBACK.replace("41", "77") + torch(request="90.00 GiB")).splitlines()
    answer = explain(save("".join(f"{first}: {a}\n{second}: {b}\n" for a, b in zip(one, other))))
    assert [
        (event["log"]["label"], event["verdict"], event["oom"]["stack"][1]["line"])
        for event in answer["processes"]
    ] == [(first, "retained", 41), (second, "oversized", 77)]


def test_two_dumps_are_two_events_and_a_repeated_message_is_one():
    answer = explain(save(bfc(CHECKERED, 8 * MIB) + bfc([MIB], GIB, name="GPU_1_bfc")))
    assert [event["verdict"] for event in answer["processes"]] == ["fragmented", "oversized"]
    assert explain("log", "--process=#1")["verdict"] == "fragmented"
    assert len(explain(save(torch() * 2))["processes"]) == 1


def test_the_kernels_report():
    answer = explain(save(KERNEL))
    [process] = answer["processes"]
    assert (answer["verdict"], process["pid"], process["command"]) == (
        "oom-killed",
        650,
        "main (x)",
    )
    assert (process["oom"]["limit_bytes"], process["kill"]["cgroup"]) == (4 * GIB, "/jobs/7")
    assert "3 processes named loader held 3.00 GiB" in screen(KERNEL)
    assert "before the kernel names" in screen("\n".join(KERNEL.splitlines()[:4]))


def machine_kill(constraint):
    invoked, _, _, *tasks, _, kill = KERNEL.splitlines(keepends=True)
    return (
        invoked
        + "[91.101]  some_function+0x4a/0x63\n" * 60
        + "[91.102] 4194304 pages RAM\n"
        + "".join(tasks)
        + f"[91.106] oom-kill:constraint={constraint},global_oom,task=main (x),pid=650,uid=1000\n"
        + kill.replace("Memory cgroup out", "Out")
    )


@pytest.mark.parametrize("factor", [4, 16])
def test_a_kernel_with_larger_pages(factor):
    text = machine_kill("CONSTRAINT_NONE")
    in_pages = r"\b(262144|262200|4194304)\b"
    larger = re.sub(in_pages, lambda number: str(int(number[0]) // factor), text)
    assert oom(explain(save(larger)))["limit_bytes"] == 16 * GIB
    assert "3 processes named loader held 3.00 GiB" in screen(larger)


def test_a_kill_in_a_long_syslog():
    chatter = "[90.000] usb 1-1: new high-speed device\n" * 30_000
    [process] = explain(save(chatter + machine_kill("CONSTRAINT_NONE")))["processes"]
    assert (process["oom"]["limit_bytes"], len(process["kill"]["tasks"])) == (16 * GIB, 4)


@pytest.mark.parametrize("constraint", ["CONSTRAINT_MEMORY_POLICY", "CONSTRAINT_CPUSET"])
def test_full_numa_nodes_are_not_a_full_machine(constraint):
    text = screen(machine_kill(constraint))
    assert "NUMA nodes that it is bound to" in text and "not the main user" not in text
    assert explain("log")["processes"][0]["kill"]["scope"] == "numa-nodes"


def test_only_the_kernels_kills_count():
    assert (
        explain(save("Out of Memory: Killed process 1234 (mysqld).\n"))["verdict"] == "oom-killed"
    )
    for prose in ["supervisor: Killed process 77 (worker) after its timeout", "[ 1] 2 1 4 5 x"]:
        assert "it reads: " in refusal("explain", save(prose + "\n"))


@pytest.mark.parametrize("prefix", ["#12 3.456 ", "job.log:120:", "job.log-121-", "web_1  | "])
def test_prefixes_of_build_tools_and_searches(prefix):
    text = "".join(prefix + line for line in (TRACEBACK + torch()).splitlines(keepends=True))
    assert "came from main (train.py:41)" in screen(text)


def test_a_message_that_was_wrapped_once():
    text = "E" * 150 + " Resource exhausted: Out \nof memory while trying to allocate 4096 bytes.\n"
    assert oom(explain(save(text)))["requested_bytes"] == 4096


def test_a_title_that_quotes_the_message_is_no_second_event():
    assert len(explain(save("CUDA out of memory #12\n\n" + TRACEBACK + torch()))["processes"]) == 1


def test_a_count_of_errors_is_no_all_clear():
    text = "==7== ERROR SUMMARY: 2 errors from 2 contexts (suppressed: 0 from 0)\n"
    assert "counts errors" in screen(text) and explain("log")["verdict"] == "unknown"


@pytest.mark.parametrize("mangler", MANGLERS, ids=lambda mangler: mangler.__name__)
def test_the_same_answer_however_the_log_was_mangled(mangler):
    for text, kind in [
        (bfc(CHECKERED, 8 * MIB), "fragmented"),
        (TRACEBACK + torch(), "retained"),
        (KERNEL, "oom-killed"),
    ]:
        expected = explain(save(text))["findings"][0]
        assert expected["kind"] == kind
        Path("log").write_bytes(mangler(text))
        assert explain("log")["findings"][0] == expected


def test_the_traceback_is_found_wherever_the_blocks_end():
    for padding in range(0, 600, 100):
        chatter = "x" * (63 + padding) + "\n" + ("step\n" * 13 * (16384 - 8))
        text = chatter[: (1 << 20) - padding].rpartition("\n")[0] + "\n" + TRACEBACK + torch()
        answer = explain(save(text))
        assert len(oom(answer)["stack"]) == 3
        assert answer["processes"][0]["log"]["line"] == text.count("\n")


def test_standard_input_and_fail_on():
    result = execute([SANITIZED, "explain", "--fail-on=leak,retained", "-"], input=torch())
    assert result.returncode == 1 and "(retained)" in result.stdout


def test_what_cannot_be_answered_is_refused():
    assert "it reads: " in refusal("explain", save("Limit: 5\n1 2 1 1 0\n#1 fan\n" + "*" * 100))
    assert "is empty" in refusal("explain", save(""))
    assert "No such file" in refusal("explain", "absent")

    assert "needs memory over time" in refusal("explain", "--format=massif", save(torch()))
    assert "is the log" in refusal("explain", "-o", "log", "log")
    assert Path("log").read_text() == torch()
    run("true")
    assert "memwhy report" in refusal("explain", RECORDING)


def test_damaged_compression_gives_what_came_before():
    noise = random.Random(1).randbytes(200000).hex()
    Path("log").write_bytes(gzip.compress((torch() + noise).encode())[:-1000])
    assert "compressed data is cut short" in flat(explain_text("log"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_decoded_across_reads_and_past_a_bad_character(encoding):
    # The mark is one unit long, so the surrogate pairs after it straddle the ends of reads.
    chatter = "\ufeff" + "\U0001f600" * 50_000 + "\n\ud800 \udc00\n"
    text = chatter + KERNEL.replace("main (x)", "caf\u00e9 \U0001f600")
    Path("log").write_bytes(text.encode(encoding, "surrogatepass") + b"x")
    assert explain("log")["processes"][0]["command"] == "caf\u00e9 \U0001f600"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_keywords_are_found_far_into_unmarked_utf16(encoding):
    Path("log").write_bytes(("step\r\n" * 200_000 + KERNEL).encode(encoding))
    [process] = explain("log")["processes"]
    assert (process["pid"], process["log"]["line"]) == (650, 200_001)


def test_a_line_past_the_limit_is_skipped():
    assert "Skipped 1 line of over 1 MiB" in screen("x" * 3 * MIB + "\n" + torch())


def test_deep_nesting_is_given_up():
    assert explain(save("<valgrindoutput>\n" + "<a>\n" * 100000 + torch()))["verdict"] == "retained"
    tree = "".join(f"n1: 8 0x{depth:X}: f (a.c:1)\n" for depth in range(100000))
    answer = explain(save(f"mem_heap_B=8\nn1: 8 (heap allocation functions)\n{tree}"))
    assert len(answer["processes"][0]["domains"][0]["sites"][0]["stack"]) == 256


def test_a_logs_text_cannot_act_on_the_terminal():
    text = explain_text(save(KERNEL.replace("main (x)", "a\x1b]0;title\x07\u009b2Jb")))
    assert text.isascii() and "\x1b" not in text
    assert "a\\xc2\\x9b2Jb" in text


def test_damaged_logs_never_crash_it():
    generator = random.Random(7)
    whole = bfc(CHECKERED, 8 * MIB) + TRACEBACK + torch() + KERNEL
    for _ in range(60):
        pieces = whole.replace("\n", " \n ").split(" ")
        for _ in range(40):
            at = generator.randrange(len(pieces))
            pieces[at] = generator.choice(["", "\n", "0", "9" * 25, generator.choice(pieces)])
        result = execute([SANITIZED, "explain", save(" ".join(pieces))])
        assert result.returncode == 0, result.stderr
