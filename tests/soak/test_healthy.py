"""Real programs without a leak must never be called `growing`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import LOADS, MEMWHY, PROGRAMS, RECORDING, ROOT, run

RUNS = int(os.environ.get("RUNS", "10"))
GROWTH = PROGRAMS / "growth"
WHEELS_PYTHON = Path(os.environ.get("WHEELS", ""), "bin/python")
C_FILE = f"-D_GNU_SOURCE -I{ROOT}/src {ROOT}/src/verdict/check.c"
ROWS = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)"

COMMANDS = {
    "gcc": f"gcc -O2 -c {C_FILE}",
    "g++": f"g++ -O1 -S {GROWTH}/healthy_compile.cc",
    "clang": f"clang -O2 -c {C_FILE}",
    "clang++": f"clang++ -S {GROWTH}/healthy_compile.cc",
    "clang-format": f"clang-format {ROOT}/src/*/*.c",
    "rustc": "rustc -O $DATA/words.rs",
    "javac": f"javac -d . {GROWTH}/K.java",
    "ld": f"g++ -static {GROWTH}/arenas.cc -pthread",
    "cmake": f"cmake -S {ROOT} -B build",
    "gdb": f"gdb -nx -batch -ex 'info functions mw_' {MEMWHY}",
    "objdump": f"objdump -dl {MEMWHY}",
    "perl": f"perl {LOADS}/hashes.pl",
    "awk": "awk '{ n[$1 % 50000]++ } END { for (key in n) print key, n[key] }' $DATA/rows",
    "bash": "bash -c 'for ((i = 0; i < 60000; i++)); do last[i % 100]=\"$i $RANDOM\"; done'",
    "python objects": f"{sys.executable} {LOADS}/objects.py",
    "python json.tool": f"{sys.executable} -m json.tool $DATA/rows.json",
    "python compileall": f"{sys.executable} -X pycache_prefix=. -m compileall -f {ROOT}/tests",
    "node": "node -e 'for (let i = 0; i < 8; i++) JSON.parse(fs.readFileSync(process.argv[1]))' "
    "$DATA/rows.json",
    "jq": "jq 'map(.id) | add' $DATA/rows.json",
    "sqlite3 orders": f"sqlite3 :memory: <{LOADS}/orders.sql",
    "sqlite3 on disk": f"sqlite3 db 'create table t as {ROWS} "
    "select i, hex(randomblob(40)) s from n; "
    "create index s on t(s); select count(distinct s) from t'",
    "git": f"git init -q work && cd work && cp -r {ROOT}/src $DATA/rows . && git add . && "
    "git -c user.name=a -c user.email=a@example.invalid commit -qm a && git gc -q",
    "sort": "sort -k2 $DATA/rows",
    "diff": "sed 's/77/x/' $DATA/rows | diff $DATA/rows - || true",
    "xz": "head -c 4000000 $DATA/rows | xz -6",
    "zstd": "zstd -12 -T2 -c $DATA/rows",
    "tar": "tar czf - /usr/include/c++ | tar tzf -",
    "man": "man bash || man man",
    "python server": f"{sys.executable} {GROWTH}/healthy_http.py",
    "node server": f"node {GROWTH}/healthy_http.js",
    "training": f"{WHEELS_PYTHON} {LOADS}/train.py",
    "training that keeps its losses": f"{WHEELS_PYTHON} {GROWTH}/healthy_training.py",
}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    rows = [
        {"id": i * 7919 % 1000003, "name": f"{i * 104729 % 999983:x}" * 3} for i in range(300000)
    ]
    (folder / "rows.json").write_text(json.dumps(rows))
    (folder / "rows").write_text("".join(f"{row['id']} {row['name']}\n" for row in rows))
    (folder / "words.rs").write_text(
        "fn main() { let mut all = std::collections::BTreeMap::new();"
        "for word in std::env::args() { *all.entry(word).or_insert(0) += 1; }"
        'println!("{:?}", all); }'
    )
    return folder


@pytest.mark.parametrize("attempt", range(RUNS))
@pytest.mark.parametrize("name", COMMANDS)
def test_it_is_not_called_growing(name, attempt, data):
    if not shutil.which(COMMANDS[name].split()[0]):
        pytest.skip("it is not installed")
    result = run("sh", "-c", f"exec >/dev/null; {COMMANDS[name]}", env={"DATA": str(data)})
    assert result.returncode == 0, result.stderr
    status = subprocess.run([MEMWHY, "report", "--fail-on=growing", "-o", "report", RECORDING])
    assert status.returncode == 0, result.stderr
