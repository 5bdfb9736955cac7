"""`--sample` of `millimon run` and `watch`, by perf events and by the preloaded timer."""

import collections
import re
import subprocess

import pytest

from tests.e2e.harness import BUILD, wait_for
from tests.e2e.observing import MILLIMON, run
from tests.e2e.sampling import FLAGS, SOURCES, build, needs_sampler, stacks, watch, weight

SPLIT = {"seventy": 70, "twenty": 20, "ten": 10}

pytestmark = needs_sampler


@pytest.fixture(params=["perf", "timer"])
def method(request):
    return request.param


def line_of(source, marker):
    lines = (SOURCES / f"{source}.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"line: {marker} " in line)


def start(daemon, method, *arguments, **env):
    process = run(daemon, "--sample=997", *arguments, MILLIMON_SAMPLE_METHOD=method, **env)
    process.may_print_errors = True
    return process


def sample(daemon, method, *arguments, status=0):
    """Returns the notices."""
    process = start(daemon, method, *arguments)
    assert process.wait() == status, process.errors()
    notices = daemon.final_report()["notices"]
    if notices["sample_method"] != method:
        pytest.skip(notices["sample"])
    assert ("CPU timer" in process.errors()) == (method == "timer")
    return notices


def line_record(daemon, function, line):
    lines = daemon.json("/profile")["lines"]
    return next(entry for entry in lines if (entry["function"], entry["line"]) == (function, line))


def percentages(weights):
    return {name: 100 * count / sum(weights.values()) for name, count in weights.items()}


@pytest.mark.parametrize("compiler", ["gcc", "clang-14"])
def test_a_known_split_and_the_targets_of_its_indirect_call(daemon, method, compiler):
    program = build(daemon, "split", "-momit-leaf-frame-pointer", compiler=compiler)
    assert not {"sample_hint", "sample_gaps"} & sample(daemon, method, program, 800).keys()
    total = sum(stacks(daemon).values())
    assert total == pytest.approx(800, rel=0.15)
    for name, percent in SPLIT.items():
        whole = stacks(daemon)[f"main;dispatch;{name}"]
        assert 100 * whole / total == pytest.approx(percent, abs=3)
        line = line_record(daemon, name, line_of("split", name))
        assert 100 * line["self"] / total == pytest.approx(percent, abs=3)
        assert line["file"] == str(SOURCES / "split.c")
    call = line_record(daemon, "dispatch", line_of("split", "dispatch"))
    targets = {target["name"]: target["count"] for target in call["targets"]}
    assert percentages(targets) == pytest.approx(SPLIT, abs=3)


@pytest.mark.parametrize("compiler", ["g++", "clang++-14"])
def test_cpp_names_are_demangled_but_not_for_the_compiler(daemon, compiler):
    sample(daemon, "perf", build(daemon, "templates", compiler=compiler))
    for stack in ("physics::Grid<double>::relax(int);void spin<100000>()",
                  "physics::Grid<double>::relax(char const*);void spin<100001>()",
                  "f;void spin<100003>()"):
        assert stacks(daemon)[f"main;{stack}"] > 0, stacks(daemon)
    # A hundred such labels would overfill a frame.
    deep = max((stack.split(";") for stack in stacks(daemon)), key=len)
    assert (deep[0], len(deep), len(set(deep[1:102]))) == ("main", 103, 1)
    assert re.fullmatch(r"void descend<Pair<.{1003}\.\.\.", deep[1])
    llvm = daemon.get("/profile", format="llvm").body.decode()
    assert "\n_ZN7physics4GridIdE5relaxEi:" in f"\n{llvm}" and "physics::" not in llvm


def test_clang_applies_the_profile_to_the_right_lines(daemon, method):
    flags = ["-fdebug-info-for-profiling"]
    sample(daemon, method, build(daemon, "split", *flags, compiler="clang-14"), 300)
    profile = daemon.folder / "profile.txt"
    profile.write_bytes(daemon.get("/profile", format="llvm").body)

    def compile_with(*more):
        return subprocess.run(
            ["clang-14", *FLAGS, *flags, f"-fprofile-sample-use={profile}", "-S", "-emit-llvm",
             *more, SOURCES / "split.c", "-o", "-"], check=True, capture_output=True, text=True)

    assert "Promote indirect call to seventy" in compile_with("-Rpass=pgo-icall-prom").stderr
    # Promotion would use up the targets' metadata.
    result = compile_with("-Rpass-analysis=sample-profile", "-mllvm", "-disable-icp")
    applied = collections.Counter()
    for line, count in re.findall(r"split\.c:(\d+):\d+: remark: Applied (\d+)", result.stderr):
        applied[int(line)] = max(applied[int(line)], int(count))
    for name in SPLIT:
        line = line_of("split", name)
        measured = line_record(daemon, name, line)["self"]
        assert measured / 2 < applied[line] <= measured, profile.read_text()
    # The kind of value and the total come first, then a hash and a count for each target.
    (values,) = re.findall(r'!"VP", i32 0, i64 \d+((?:, i64 -?\d+)+)}', result.stdout)
    call = line_record(daemon, "dispatch", line_of("split", "dispatch"))
    assert [int(count) for count in values.split(", i64 ")[2::2]] == [
        target["count"] for target in call["targets"]]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ("-no-pie",)), ("gcc", ("-gsplit-dwarf",)), ("clang-14", ())])
def test_inlined_code(daemon, compiler, flags):
    sample(daemon, "timer", build(daemon, "shapes", *flags, compiler=compiler), "inlined")
    assert weight(daemon, "main;repeat;outer;inner") >= 70
    assert line_record(daemon, "inner", line_of("shapes", "inner"))["self"] >= 70
    assert line_record(daemon, "outer", line_of("shapes", "outer"))["total"] >= 70
    text = daemon.get("/profile", format="llvm").body.decode()
    assert re.search(r"^outer:.*\n( .*\n)* 3: inner:\d+\n(  .*\n)*  2[.:]", text, re.M), text


def test_threads_forks_and_libraries_of_a_child_that_is_killed(daemon, method):
    libraries = [build(daemon, "loaded", "-shared", "-fPIC", f"-DWORK={name}", name=f"{name}.so")
                 for name in ("first", "second")]
    sample(daemon, method, "sh", "-c", '"$@"; exit', "sh", build(daemon, "shapes"),
           "thread", "fork", "libc", *libraries, "kill", status=137)
    for part in ("in_thread", "in_fork", "in_libc", "first", "second"):
        assert 70 <= weight(daemon, f"repeat;{part}") <= 130, stacks(daemon)
    assert line_record(daemon, "second", line_of("loaded", "loaded"))["self"] >= 70


@pytest.mark.parametrize("flags, part, hint", [
    (("-s",), "split", "split has no symbols"),
    (("-g0",), "main;dispatch;seventy", "split has no lines"),
    (("-fomit-frame-pointer",), "main;dispatch;seventy", None)])
def test_code_built_with_less(daemon, method, flags, part, hint):
    notices = sample(daemon, method, build(daemon, "split", *flags), 150)
    assert weight(daemon, part) >= 70
    assert hint in notices["sample_hint"] if hint else "sample_hint" not in notices


def test_a_program_of_the_system_is_not_to_be_rebuilt(daemon):
    notices = sample(daemon, "timer", "bash", "-c", "for ((i = 0; i < 50000; i++)); do :; done")
    if "sample_hint" not in notices:
        pytest.skip("bash has its debug symbols")
    assert notices["sample_hint"] == (
        "bash has no debug information: install its -dbgsym or -debuginfo package")


def test_threads_too_brief_for_a_sample_count_as_unsampled(daemon):
    notices = sample(daemon, "perf", "--sample=100", build(daemon, "shapes"), "brief")
    assert "ends within 10.0 ms gets none" in notices["sample_gaps"]
    assert weight(daemon, "[unsampled]") >= 30


def test_a_wild_frame_register_does_no_harm_and_earns_a_hint(daemon, method):
    notices = sample(daemon, method, build(daemon, "shapes", "-fomit-frame-pointer"), "wild")
    assert weight(daemon, "repeat;wild") >= 210
    assert "-fno-omit-frame-pointer" in notices["sample_hint"]


def test_line_tables_alone_give_lines_and_a_hint(daemon):
    program = build(daemon, "split", "-gline-tables-only", compiler="clang-14")
    assert "-fdebug-info-for-profiling" in sample(daemon, "timer", program, 150)["sample_hint"]
    assert line_record(daemon, "seventy", line_of("split", "seventy"))["self"] >= 70


def test_assembly_earns_no_hint_about_a_flag_of_clang(daemon):
    assembly, program = build(daemon, "split", "-S", "-g0", name="split.s"), daemon.folder / "split"
    subprocess.run(["gcc", "-g", assembly, "-o", program], check=True)
    assert "sample_hint" not in sample(daemon, "timer", program, 150)


def test_the_profile_is_live(daemon, method):
    process = start(daemon, method, "--interval", 0.05, build(daemon, "shapes"), "inlined", "wait")
    wait_for(lambda: bool(daemon.jobs()) and weight(daemon, "inner") >= 70)
    assert process.finish() == 0


def test_a_kernel_that_refuses_perf_events(daemon):
    process = daemon.spawn("workload", "without-perf", MILLIMON, "run", "--quiet", "--sample",
                           build(daemon, "shapes"), "inlined")
    process.may_print_errors = True
    assert process.wait() == 0
    notices = daemon.final_report()["notices"]
    assert notices["sample_method"] == "timer"
    assert "refuses perf events" in notices["sample"] and "refuses perf events" in process.errors()
    assert weight(daemon, "inner") >= 14


def test_watch_samples_what_was_there_and_what_comes(daemon):
    program = build(daemon, "shapes")
    library = build(daemon, "loaded", "-shared", "-fPIC", "-DWORK=later")
    shell = daemon.spawn("/bin/sh", "-c", '"$@"; "$1" inlined; exit', "sh", program, "present",
                         "thread", "fork", "libc", library)
    shell.read_line()
    rebuilt = build(daemon, "shapes", "-O2", "-no-pie", name="rebuilt")
    rebuilt.replace(program)
    watcher = watch(daemon, shell.pid)
    assert shell.finish() == 0 and watcher.wait() == 0
    notices = daemon.final_report()["notices"]
    if "refuses perf events" in notices["sample"]:
        pytest.skip(notices["sample"])
    assert notices["sample"] == "997 samples a CPU-second, by perf events"
    for part in ("in_present", "in_thread", "in_fork", "in_libc", "later", "outer"):
        assert 70 <= weight(daemon, f"repeat;{part}") <= 130, stacks(daemon)


def test_watch_goes_on_where_the_kernel_refuses_perf_events(daemon):
    workload = daemon.spawn("workload", "hold", 1)
    workload.read_line()
    watcher = watch(daemon, workload.pid, "workload", "without-perf")
    wait_for(lambda: daemon.json("/report")["peak"]["rss_kb"])
    assert workload.finish() == 0 and watcher.wait() == 0
    report = daemon.final_report()
    assert report["notices"]["sample"].startswith("no samples: the kernel refuses perf events")
    assert "without samples: the kernel refuses perf events" in watcher.errors()
    assert report["peak"]["rss_kb"] > 1024


def test_the_timer_keeps_the_users_preload(daemon):
    library = build(daemon, "loaded", "-shared", "-fPIC")
    process = start(daemon, "timer", "printenv", "LD_PRELOAD", LD_PRELOAD=str(library),
                    ASAN_OPTIONS="verify_asan_link_order=0")
    assert process.read_line() == f"{library}:{BUILD / 'bin' / 'libmillimon_sampler.so'}"
    assert process.wait() == 0


def test_the_timer_starts_under_an_allocator_that_starts_threads(daemon):
    sample(daemon, "timer", build(daemon, "allocator"))
    assert weight(daemon, "main") >= 70


@pytest.mark.parametrize("size", [2048, 3584, 65536])
def test_the_timer_does_not_overflow_a_signal_stack(daemon, size):
    sample(daemon, "timer", build(daemon, "signal_stack"), size)
    assert weight(daemon, "main") >= 70


def test_the_timer_says_that_it_cannot_enter_a_static_program(daemon):
    assert "static" in sample(daemon, "timer", build(daemon, "split", "-static"), 1)["sample_hint"]


@pytest.mark.parametrize("arguments", [
    ("run", "--sample=0", "true"), ("run", "--sample=often", "true"),
    ("watch", "--sample=0", "--pid", 2**31 - 1)])
def test_wrong_usage(unstarted, arguments):
    process = unstarted.spawn("millimon", *arguments)
    process.may_print_errors = True
    assert process.wait() == 2 and "--sample" in process.errors()
