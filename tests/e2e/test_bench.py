"""millimon bench: what it measures, and the steps of a suite."""

import json
import os
import pty
import subprocess

import pytest

from tests.e2e.command import PROGRAM, document, environment, millimon
from tests.e2e.harness import BUILD, ROOT, TIMEOUT_S


def write_suite(daemon, *instances, **more):
    path = daemon.folder / "suite.json"
    path.write_text(json.dumps({"runs": 1, "warmup": 0, "instances": instances, **more}))
    return path


def plain(name, execute, **more):
    return {"name": name, "compile": False, "execute": execute, **more}


def commands(*lines):
    return [word for line in lines for word in ("--command", line)]


def bench(daemon, *arguments, **how):
    result = millimon(daemon, "bench", "--json", "--no-store", *arguments, **how)
    return json.loads(result.stdout)["instances"], result.stderr


def test_commands_take_turns_after_a_warm_up(unstarted):
    log = unstarted.folder / "log"
    lines = [f"printf {letter} >> {log}" for letter in "abc"]
    (instance,), errors = bench(unstarted, "--runs", 4, "--warmup", 2, *commands(*lines))
    rounds = [log.read_text()[at:at + 3] for at in range(0, len(log.read_text()), 3)]
    assert [sorted(turn) for turn in rounds] == [list("abc")] * 6
    assert rounds[3] == rounds[2][::-1] and rounds[5] == rounds[4][::-1]
    assert [(v["name"], v["runs"]) for v in instance["variants"]] == [(line, 4) for line in lines]
    assert errors == "" and not unstarted.socket.exists()


def test_only_a_supported_regression_fails(unstarted):
    pair = ["--warmup", 0, "--runs", 10, *commands("true", "sleep 0.05")]
    (instance,), errors = bench(unstarted, "--fail-above", 10, *pair, status=1)
    first, second = instance["variants"]
    wall = second["wall_s"]
    assert 0.05 <= wall["min"] <= wall["median"] <= wall["max"] and wall["spread"] >= 0
    assert 1.1 < wall["ratio_low"] < wall["ratio"] < wall["ratio_high"]
    assert second["cpu_s"]["median"] < 0.025
    assert second["regressed"] and not first["regressed"] and first["wall_s"]["ratio"] is None
    assert '"sleep 0.05" regressed by more than 10%' in errors
    table = millimon(unstarted, "bench", "--no-store", "--fail-above", 1000000, *pair).stdout
    assert "slower" in table and "peak memory" in table


def test_memory_is_the_commands_own(unstarted):
    hog = "dd if=/dev/zero of=/dev/null bs=32M count=1"
    (instance,), errors = bench(unstarted, "--runs", 5, "--fail-above", 50, "--fail-on", "memory",
                                *commands("true", f"{hog}; true"), status=1)
    small, large = (variant["peak_rss_kb"]["median"] for variant in instance["variants"])
    shell_kb = int(subprocess.check_output(
        ["/bin/sh", "-c", "while read -r k v _; do [ $k != VmHWM: ] || echo $v; done"
         " < /proc/$$/status"]))
    assert small <= shell_kb + 512
    assert 32 * 1024 <= large <= 36 * 1024
    assert "its peak memory is" in errors and "wall time" not in errors


def test_the_result_is_stored(daemon):
    result = document(daemon, "bench", "--runs", 2, "--name", "nightly", "--label", "abc123",
                      *commands("true", "true #" + "é" * 600))
    assert (result["suite"], result["label"], result["confidence"]) == ("nightly", "abc123", 0.95)
    assert result["instances"][0]["variants"][1]["name"] == "true #" + "é" * 507 + "..."
    assert "abc123" in daemon.get("/benchmarks").body.decode()


def test_a_failure_to_store_is_a_warning(unstarted):
    result = millimon(unstarted, "bench", "--runs", 1, "--command", "true",
                      MILLIMON_SOCKET="/dev/null/socket")
    assert "not stored" in result.stderr and "wall time" in result.stdout


def test_cmake_builds_each_variant(unstarted):
    sources = unstarted.folder / "my sources"
    (sources / "build").mkdir(parents=True)
    (sources / "build/CMakeCache.txt").write_text("CMAKE_CACHEFILE_DIR:INTERNAL=/elsewhere\n")
    (sources / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(${TARGET} p.c)\n")
    (sources / "p.c").write_text(
        '#include <stdio.h>\nint main(int n, char **v) { printf("%d WORD %s %s", N, v[1], v[2]); }')
    suite = write_suite(unstarted, {
        "name": "p", "sources": "my sources", "worker": "sed -i s/WORD/changed/ p.c",
        "compile": {"args": ["-DTARGET=prog", "-DCMAKE_C_COMPILER_WORKS=1"]},
        "execute": {"command": "build/prog\n", "args": ["$HOME; *"]},
        "check": {"command": 'grep -Fx "$WANTED"', "env": {"WANTED": "1 changed $HOME; * x"}},
    }, variants=[
        {"name": "one", "flags": "-DN=1", "args": ["x"]},
        {"name": "two", "flags": "-DN=2", "args": ["y"], "env": {"WANTED": "2 changed $HOME; * y"}},
    ])
    (instance,), _ = bench(unstarted, suite)
    assert [variant["name"] for variant in instance["variants"]] == ["one", "two"]
    assert "WORD" in (sources / "p.c").read_text()


def test_a_failed_step_is_named_and_the_others_go_on(unstarted):
    loud = r"seq 100000; printf 'last \033[2J words' >&2; exit 3"
    suite = write_suite(
        unstarted,
        plain("a", "true", sources="absent"),
        plain("b", "true", worker=loud),
        {"name": "c", "compile": "echo $CFLAGS; false", "variants": [{"name": "v", "flags": "-x"}]},
        plain("d", "kill -KILL 0"),
        plain("e", "echo 41", check="grep 42"),
        plain("f", {"command": 'test "${GONE-unset}" = unset', "env": {"GONE": None}}),
        {"name": "g", "compile": "true"})
    instances, errors = bench(unstarted, suite, status=1, GONE="here")
    assert [i["failed_step"] or i["state"] for i in instances] == [
        "load", "worker", "compile", "execute", "check", "measured", "compiled"]
    assert [len(i["variants"]) for i in instances] == [0, 0, 0, 0, 0, 1, 0]
    for expected in ("absent: No such file", 'b: worker failed for "default": exit 3',
                     "| 100000\n  | last \\x1b[2J words", 'compile failed for "v": exit 1\n  | -x',
                     "killed by signal 9", "execute:\n  | 41"):
        assert expected in errors
    assert len(errors) < 20000


def test_arguments_go_to_the_end_unless_the_command_places_them(unstarted):
    outputs = {'echo "$@" | tr a-z A-Z # loud': "ONE  1 TWO", 'echo ${@};': "one 1 two",
               "echo '$@' \\$@ a#b \\;": "$@ $@ a#b ; one  1 two",
               '# first\necho " #" \';\'\n': " # ; one  1 two"}
    suite = write_suite(unstarted, *(
        plain(command, {"command": command, "args": ["one  1"]},
              check={"command": "grep -Fx", "args": [output]})
        for command, output in outputs.items()), variants=[{"name": "v", "args": ["two"]}])
    assert [each["state"] for each in bench(unstarted, suite)[0]] == ["measured"] * len(outputs)


def test_compile_only(unstarted):
    suite = write_suite(unstarted, {"name": "a", "compile": "true", "execute": "false"})
    result = millimon(unstarted, "bench", "--no-store", "--compile-only", suite)
    assert result.stdout == "a: compiled\n"


def test_a_kernel_is_measured_instead_of_the_process(daemon):
    (daemon.folder / "k.c").write_text("""
        #include <millimon.h>
        #include <unistd.h>
        int main(void) {
            millimon_region region = millimon_region_define("solve", MILLIMON_CPU);
            millimon_begin(region); usleep(20000); millimon_end(region);
            return 0;
        }""")
    sanitizers = ["-fsanitize=address,undefined"] if b"__asan" in PROGRAM.read_bytes() else []
    program = daemon.folder / "k"
    subprocess.run(["cc", *sanitizers, f"-I{ROOT}/client-lib/include", daemon.folder / "k.c",
                    BUILD / "client-lib/libmillimon.a", "-pthread", "-lm", "-o", program],
                   check=True)
    suite = write_suite(daemon, plain("twice", f"{program}; sleep 0.3; {program}", kernel="solve"),
                        plain("misspelt", str(program), kernel="slove"),
                        plain("silent", "true", kernel="solve"), runs=2)
    (twice, misspelt, silent), _ = bench(daemon, suite, status=1, MILLIMON_JOB_KEY="outer")
    (variant,) = twice["variants"]
    assert 0.04 <= variant["wall_s"]["min"] < 0.3 and 0 < variant["cpu_s"]["min"] < 0.02
    assert variant["peak_rss_kb"] is None and twice["kernel"] == "solve"
    assert 'no region "slove"' in misspelt["error"] and "libmillimon" in silent["error"]
    assert daemon.jobs() == []


def test_a_terminal_gets_a_progress_bar(unstarted):
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "bench", "--no-store", "--runs", "3", "--command", "true"], check=True,
                   env=environment(unstarted, TERM="xterm"), stdout=subprocess.DEVNULL,
                   stderr=theirs, timeout=TIMEOUT_S)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"0/4  warm up" in shown and b"[##########          ] 2/4" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_the_example_samples_rebuilds_and_compares(unstarted):
    (instance,), _ = bench(unstarted, ROOT / "examples/profile-guided/suite.json", "--runs", 1,
                           "--warmup", 0, CLANG="clang-14",
                           PATH=f"{PROGRAM.parent}:{os.environ['PATH']}")
    assert [variant["name"] for variant in instance["variants"]] == ["plain", "sampled"]
    assert instance["variants"][1]["wall_s"]["ratio"] > 0
