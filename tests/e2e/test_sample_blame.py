"""A profile blames the code that used the time, or its report says what it lacks."""

import os
import shutil
import subprocess

import pytest

from tests.e2e.command import prose
from tests.e2e.harness import BUILD, wait_for
from tests.e2e.observing import run
from tests.e2e.sampling import build, needs_sampler, stacks, watch, weight

pytestmark = needs_sampler
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 has tables")
NO_FRAMES = "-fomit-frame-pointer"


def start(daemon, *command, **env):
    process = run(daemon, "--sample=499", *command, **env)
    process.may_print_errors = True
    return process


def sample(daemon, *command):
    """Returns the notices."""
    process = start(daemon, *command)
    assert process.wait() == 0, process.errors()
    return daemon.final_report()["notices"]


def share(daemon, part):
    return 100 * weight(daemon, part) / sum(stacks(daemon).values())


def own_share(daemon, part):
    """Without [kernel], which for a program that only computes is the machine's interrupts."""
    return 100 * share(daemon, part) / (100 - share(daemon, "[kernel]"))


def twins(daemon, source, *flags):
    """Two builds that differ only in the name of their function."""
    return [build(daemon, source, f"-DWORK={name}", *flags, name=f"{source}-{name}")
            for name in ("ran", "not")]


def check_kernel_time(daemon, notices):
    """Of `awkward kernel compute`."""
    assert share(daemon, "repeat;compute") == pytest.approx(20, abs=5), stacks(daemon)
    if "[kernel]" in notices.get("sample_gaps", ""):
        assert notices["sample_method"] == "perf"
        assert share(daemon, "[kernel]") == pytest.approx(80, abs=10)
        assert "of the CPU time is [kernel]" in prose(daemon, "report")
    else:
        assert share(daemon, "main;repeat;in_kernel") == pytest.approx(80, abs=5), stacks(daemon)


def test_time_in_the_kernel_counts(ordinary):
    program = build(ordinary, "awkward", NO_FRAMES)
    check_kernel_time(ordinary, sample(ordinary, program, "kernel", "compute"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may sample the kernel")
def test_with_privileges_perf_charges_the_kernels_time_to_its_caller(daemon):
    notices = sample(daemon, build(daemon, "awkward", NO_FRAMES), "kernel", "compute")
    check_kernel_time(daemon, notices)
    assert "[kernel]" not in notices.get("sample_gaps", "")


@pytest.mark.parametrize("ordinary_unstarted", ["perf"], indirect=True)
def test_a_watch_counts_the_kernels_time_from_its_own_start(ordinary):
    shell = ordinary.spawn("/bin/sh", "-c", '"$0" kernel; echo; read go; "$0" kernel compute; '
                           "echo; read go; exit 0", build(ordinary, "awkward"))
    shell.read_line()
    watcher = watch(ordinary, shell.pid)
    shell.write_line("\n")
    # In this order, since a shell that has been reaped no longer tells its children's time.
    assert watcher.wait() == 0 and shell.wait() == 0
    check_kernel_time(ordinary, ordinary.final_report()["notices"])


def test_a_program_that_cannot_be_sampled_keeps_its_share(ordinary):
    static = build(ordinary, "split", "-static")
    notices = sample(ordinary, "sh", "-c", '"$0" 300; "$1" compute', static,
                     build(ordinary, "awkward"))
    assert own_share(ordinary, "compute") == pytest.approx(25, abs=5)
    if not ordinary.has_perf:
        assert own_share(ordinary, "[unsampled]") == pytest.approx(75, abs=5)
        assert "static" in notices["sample_gaps"]


def test_time_with_signals_blocked_is_not_charged_to_what_unblocks_them(ordinary):
    sample(ordinary, build(ordinary, "awkward"), "blocked", "compute")
    where = "while_blocked;repeat;compute" if ordinary.has_perf else "[unsampled]"
    assert own_share(ordinary, where) == pytest.approx(75, abs=6), stacks(ordinary)


def test_a_program_that_is_rebuilt_while_it_runs_keeps_its_names(ordinary):
    program, rebuilt = twins(ordinary, "named")
    process = start(ordinary, "sh", "-c", '"$0" wait; exit', program)
    process.read_line()
    rebuilt.replace(program)
    assert process.finish() == 0
    ordinary.final_report()
    assert share(ordinary, "main;ran") > 80 and not weight(ordinary, "not")


def test_a_program_that_is_overwritten_after_it_ran_gets_no_other_names(ordinary):
    program, rebuilt = twins(ordinary, "named")
    os.chown(program, ordinary.uid, -1)
    process = start(ordinary, "sh", "-c", 'echo; read x; "$0"; cat "$1" >"$0"; echo', program,
                    rebuilt)
    process.read_line()
    with process.paused():  # or it would read the names in time
        process.write_line("")
        process.read_line()
    assert process.wait() == 0
    notices = ordinary.final_report()["notices"]
    sampled = 100 - share(ordinary, "[unsampled]")  # a ring may fill up during the pause
    assert share(ordinary, "named-ran") > 0.7 * sampled > 0 and not weight(ordinary, "not")
    assert "named-ran has no names: the file that ran was replaced" in notices["sample_hint"]


def test_a_file_that_is_emptied_once_it_has_given_names_does_no_harm(ordinary):
    program, _ = twins(ordinary, "named")
    process = start(ordinary, "--interval", 0.05, "sh", "-c", '"$0"; echo; read go; "$1" compute',
                    program, build(ordinary, "awkward"))
    process.read_line()
    wait_for(lambda: bool(ordinary.jobs()) and weight(ordinary, "ran") > 0)
    program.write_bytes(b"")
    assert process.finish() == 0
    ordinary.final_report()
    assert share(ordinary, "main;repeat;compute") > 35


def test_nor_does_one_that_is_emptied_while_it_gives_them(ordinary):
    program, _ = twins(ordinary, "named")
    os.chown(program, ordinary.uid, -1)
    process = start(ordinary, program, EMPTIED=str(program),
                    LD_PRELOAD=str(BUILD / "bin" / "e2e_emptier.so"),
                    ASAN_OPTIONS="verify_asan_link_order=0:" + os.environ.get("ASAN_OPTIONS", ""))
    assert process.finish() == 0 and program.stat().st_size == 0
    assert "named-ran has no names" in ordinary.final_report()["notices"]["sample_hint"]


@pytest.mark.parametrize("command", ["run", "watch"])
def test_a_containers_files_are_not_those_of_the_host(ordinary, command):
    if subprocess.run(**ordinary.launch(["/usr/bin/unshare", "-rm", "true"], {})).returncode != 0:
        pytest.skip("no mount namespaces for this user")
    if command == "watch" and not ordinary.has_perf:
        pytest.skip("a watch needs perf events")
    files = *twins(ordinary, "named"), *twins(ordinary, "loaded", "-shared", "-fPIC")
    # Each twin hides the other. The library's function is called from `repeat`.
    script = 'mount --bind "$0" "$1" && mount --bind "$2" "$3" && "$1" wait && "$4" "$3"'
    container = "/usr/bin/unshare", "-rm", "sh", "-c", script, *files, build(ordinary, "shapes")
    process = start(ordinary, *container) if command == "run" else ordinary.spawn(*container)
    process.read_line()
    observer = process if command == "run" else watch(ordinary, process.pid)
    assert process.finish() == 0 and observer.wait() == 0
    ordinary.final_report()
    assert share(ordinary, "main;ran") > 35 and share(ordinary, "repeat;ran") > 35
    assert not weight(ordinary, "not")


@needs_x86
def test_stacks_are_whole_without_frame_pointers(ordinary):
    notices = sample(ordinary, build(ordinary, "awkward", NO_FRAMES), "large", "realigned",
                     "handler")
    for part in "main;repeat;large;compute", "main;repeat;realigned;compute", "in_handler;repeat":
        assert share(ordinary, part) > 25, stacks(ordinary)
    assert all(stack.startswith("main;") for stack in stacks(ordinary) if "compute" in stack)
    assert "outer callers" not in notices.get("sample_gaps", "") and "sample_hint" not in notices


@needs_x86
def test_a_buffer_that_is_never_touched_hides_callers_only_at_first(ordinary):
    sample(ordinary, build(ordinary, "awkward", NO_FRAMES), "untouched")
    assert share(ordinary, "main;repeat;untouched;compute") > 60, stacks(ordinary)


@needs_x86
def test_a_library_that_is_only_ever_a_caller_is_found(ordinary):
    library = build(ordinary, "loaded", "-shared", "-fPIC", "-DONLY_CALLS", NO_FRAMES)
    sample(ordinary, build(ordinary, "shapes", "-rdynamic", NO_FRAMES), "inlined", library)
    assert weight(ordinary, "main;load;repeat;work;in_fork") > 0, stacks(ordinary)


@needs_x86
def test_a_frame_larger_than_the_copy_needs_frame_pointers(ordinary):
    notices = sample(ordinary, "sh", "-c", '"$0" huge; "$1" huge', build(ordinary, "awkward"),
                     build(ordinary, "awkward", NO_FRAMES, name="frameless"))
    assert own_share(ordinary, "main;repeat;huge;compute") == pytest.approx(50, abs=10)
    assert "frameless hides callers" in notices["sample_hint"]
    assert "lacks its outer callers" in prose(ordinary, "report")


def test_a_thread_that_outlives_the_main_one_has_names(ordinary):
    sample(ordinary, build(ordinary, "awkward"), "leave")
    assert share(ordinary, "after_main;repeat;compute") > 80


def test_heavy_code_shows_though_the_nodes_were_used_up_before_it(ordinary_unstarted):
    daemon = ordinary_unstarted.start("--max-profile-nodes", 2000)
    sample(daemon, "--interval", 0.1, build(daemon, "awkward"), "set_up", *["large"] * 3)
    assert share(daemon, "main;repeat;large;compute") == pytest.approx(50, abs=5)
    assert share(daemon, "main;repeat;set_up") == pytest.approx(50, abs=5)
    assert "A limit cut short" in prose(daemon, "report")


@pytest.mark.skipif(not shutil.which("gfortran"), reason="no gfortran")
@pytest.mark.parametrize("flag", ["-g", "-g0"])
def test_a_fortran_procedure_is_named_with_its_module(daemon, flag):
    sample(daemon, build(daemon, "heat", "-O0", flag, f"-J{daemon.folder}", compiler="gfortran"))
    assert share(daemon, "heat::diffuse") > 80, stacks(daemon)
