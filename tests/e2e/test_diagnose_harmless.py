"""Under --diagnose a program does what it does without, and the report says what was left out."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.e2e.diagnosing import AILING_SOURCE, FAULTS_SOURCE, findings, line_of, place, start
from tests.e2e.harness import TIMEOUT_S, wait_for
from tests.e2e.installed import sanitized
from tests.e2e.sampling import build, needs_sampler

pytestmark = needs_sampler
COVERED = "heap, waits, crashes and every process are covered"
JEMALLOC = "libjemalloc.so.2"
# What some print as they die would pass for a fault of Millimon's own.
QUIETLY = "/bin/sh", "-c", 'exec "$@" 2>/dev/null', "sh"

GO = """package main
import ("fmt"; "sync")
// static int one(void) { return 1; }
import "C"
func fault() (text string) {
    defer func() { text = fmt.Sprint(recover()) }()
    var nowhere *int
    return fmt.Sprint(*nowhere)
}
func main() {
    var group sync.WaitGroup
    for i := 0; i < 16; i++ {
        group.Add(1)
        go func() { for k := 0; k < 300; k++ { _ = make([]byte, C.one() << 20) }; group.Done() }()
    }
    group.Wait()
    fmt.Println(fault())
    var nowhere *int
    *nowhere = 1
}
"""
RUST = """#[allow(unconditional_recursion)]
#[inline(never)]
fn descend(depth: u64) -> u64 {
    let frame = [depth; 64];
    descend(depth + 1) + unsafe { std::ptr::read_volatile(&frame[1]) }
}
fn main() {
    println!("{}", std::thread::spawn(|| vec![1u8; 50 << 20].len()).join().unwrap());
    println!("{}", descend(0));
}
"""
PYTHON = """import concurrent.futures, faulthandler, subprocess
faulthandler.enable()
with concurrent.futures.ProcessPoolExecutor(2) as pool:
    print(sum(map(len, pool.map(bytes, [1 << 20] * 50))))
print(subprocess.run("false").returncode)
"""


def compare(daemon, *words, **env):
    """Returns the notice on what was covered."""
    plain = subprocess.run(**daemon.launch(words, daemon.environment(**env)), text=True,
                           capture_output=True, timeout=TIMEOUT_S)
    process = start(daemon, "--diagnose", *words, **env)
    assert process.wait() == (plain.returncode if plain.returncode >= 0 else 128 - plain.returncode)
    assert [process.read_line() for _ in plain.stdout.splitlines()] == plain.stdout.splitlines()
    assert not process.prints_more()
    assert bool(process.errors()) == bool(plain.stderr), process.errors()
    return daemon.final_report()["notices"]["diagnose"]


def compile_text(daemon, name, text, *command):
    (daemon.folder / name).write_text(text)
    subprocess.run([*command, "-o", "program", name], cwd=daemon.folder, check=True)
    return daemon.folder / "program"


@pytest.mark.parametrize("way", ["fork", "unload", "handle", "recover", "large_handler",
                                 "few_addresses"])
def test_awkward_programs(ordinary, faults, way):
    assert compare(ordinary, faults, way) == COVERED
    assert set(findings(ordinary)) <= {"crash" if way == "handle" else "cpu_starved"}


def test_a_program_that_filters_its_system_calls(ordinary, faults):
    assert "sandbox" in compare(ordinary, faults, "sandbox")


def test_an_allocator_that_starts_a_thread(ordinary):
    assert "malloc of its own" in compare(ordinary, build(ordinary, "allocator"))


@pytest.mark.parametrize("flag, notice", [("-static", "static or setuid"),
                                          ("-fsanitize=address", "sanitized program")])
def test_what_cannot_be_diagnosed_runs_unchanged(ordinary, flag, notice):
    program = compile_text(ordinary, "a.c", AILING_SOURCE.read_text(), "gcc", "-pthread", flag)
    assert notice in compare(ordinary, *QUIETLY, "setarch", "-R", program, "crash")
    assert not any(each["at"] for each in findings(ordinary).values())


def test_a_setuid_program_keeps_its_privilege(ordinary):
    if os.geteuid() != 0 or not ordinary.has_perf:
        pytest.skip("needs a second user, and no seccomp filter")
    program = shutil.copy("/usr/bin/id", ordinary.folder)
    os.chown(program, 61001, -1)
    os.chmod(program, 0o4755)
    assert "static or setuid" in compare(ordinary, program, "-u")


@pytest.mark.skipif(sanitized(), reason="a sanitized run cannot have another allocator")
def test_jemalloc_keeps_allocating_and_its_blocks_count_once(ordinary, faults):
    assert "C++'s new" in compare(ordinary, faults, "fork", LD_PRELOAD=JEMALLOC)
    process = start(ordinary, "--diagnose", "--name", "hoard", faults, "hoard", LD_PRELOAD=JEMALLOC)
    process.read_line()
    wait_for(lambda: len(ordinary.jobs()) == 2)
    process.send_signal(signal.SIGTERM)
    process.wait()
    profile = ordinary.json("/profile", job="hoard", kind="heap")
    assert profile["total"] == pytest.approx(280 << 20, rel=0.15)
    assert line_of(FAULTS_SOURCE, "small") in [row["line"] for row in profile["lines"]]


def test_python(ordinary):
    assert compare(ordinary, sys.executable, "-c", PYTHON) == COVERED
    assert not {"failed", "crash"} & set(findings(ordinary))


def test_go(ordinary):
    compare(ordinary, *QUIETLY, compile_text(ordinary, "main.go", GO, "go", "build"))
    assert "crash" not in findings(ordinary)


def test_rust(ordinary):
    compare(ordinary, *QUIETLY, compile_text(ordinary, "main.rs", RUST, "rustc", "-g"))
    assert place(findings(ordinary)["crash"])[0] == "main.rs"
