"""millimon bench leaves no process and no scratch folder, and never touches the originals."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.e2e.command import PROGRAM, environment
from tests.e2e.harness import TIMEOUT_S, wait_for

# Root would pass through read-only folders, so it gives that power up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)

UNRULY = """
    mkdir -p locked/shut "$TMPDIR/mine"; touch locked/shut/file
    chmod 0 locked/shut; chmod 500 locked .
    (setsid sh -c 'trap "" TERM INT HUP; sleep 100 & touch "$MARK/ready"; wait' &)
    until [ -e "$MARK/ready" ]; do sleep 0.01; done
"""


def start(daemon, instance, **more):
    suite = daemon.folder / "suite.json"
    suite.write_text(json.dumps({"runs": 1, "warmup": 0, **more,
                                 "instances": [{"name": "it", "compile": False, **instance}]}))
    (daemon.folder / "tmp").mkdir()
    return subprocess.Popen(
        [*AS_A_USER, PROGRAM, "bench", "--no-store", suite], text=True, start_new_session=True,
        env=environment(daemon, TMPDIR=str(daemon.folder / "tmp"), MARK=str(daemon.folder)),
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def finish(bench, status):
    errors = bench.communicate(timeout=TIMEOUT_S)[1]
    assert bench.returncode == status and "Sanitizer" not in errors, errors
    return errors


def processes(daemon):
    """All that descend from the comparison, whoever their parent is by now."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"\0MARK={daemon.folder}\0".encode() in b"\0" + path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            continue
    return found


def assert_nothing_is_left(daemon):
    assert processes(daemon) == []
    assert list((daemon.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize("number, step, last", [
    (signal.SIGINT, "execute", "sleep 100"),
    (signal.SIGTERM, "worker", "trap '' TERM; sleep 100"),
    (signal.SIGHUP, "compile", "kill -STOP $$"),
])
def test_a_signal(unstarted, number, step, last):
    bench = start(unstarted, {"execute": "true", step: UNRULY + last})
    wait_for((unstarted.folder / "ready").exists)
    wait_for(lambda: len(processes(unstarted)) >= 7)
    os.killpg(bench.pid, number)
    os.killpg(bench.pid, number)
    assert finish(bench, -number) == ""
    assert_nothing_is_left(unstarted)


def test_a_time_out(unstarted):
    step = {"command": "trap '' TERM;" + UNRULY + "yes", "timeout_s": 0.5}
    assert "timed out after 0.5 s" in finish(start(unstarted, {"execute": step}), 1)
    assert_nothing_is_left(unstarted)


def test_a_success(unstarted):
    finish(start(unstarted, {"execute": UNRULY}), 0)
    assert_nothing_is_left(unstarted)


def test_even_sigkill_leaves_no_process(unstarted):
    bench = start(unstarted, {"execute": UNRULY + "chmod -R u+rwx .; touch $MARK/open; sleep 100"})
    wait_for((unstarted.folder / "open").exists)
    os.killpg(bench.pid, signal.SIGKILL)
    finish(bench, -signal.SIGKILL)
    wait_for(lambda: not processes(unstarted))


def contents(folder):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in folder.rglob("*")}


@pytest.mark.parametrize("base", ["all/sources", "all/sources/sub/new"])
def test_the_originals_are_never_touched(unstarted, base):
    everything = unstarted.folder / "all"
    sources, outside = everything / "sources", everything / "outside"
    for folder in (sources / "sub", outside):
        folder.mkdir(parents=True)
        (folder / "file").write_text("original\n")
    (outside / "file").chmod(0o444)
    (sources / ".git").write_text(f"gitdir: {outside}\n")
    (sources / "sub/.git").write_text("gitdir: ../../.git/modules/sub\n")
    os.mkfifo(sources / "pipe")
    links = {"absolute": sources / "sub/file", "round": "../sources/sub/file", "sub/up": "..",
             "out": "../outside", "out-file": outside / "file", "nowhere": outside / "new",
             "sub/nowhere": "../../outside/new", "later": "sub/made", "loop": "loop"}
    for name, target in links.items():
        (sources / name).symlink_to(target)
    before = contents(everything)
    script = f"""set -e
        test ! -e .git; test ! -e sub/.git; test -z "$(find . -name 'millimon-bench-*')"
        for f in absolute round sub/up/sub/file out/file out-file; do
            grep -q original $f; echo changed >> $f
        done
        test $(grep -c changed sub/file) = 3
        echo new | tee nowhere sub/nowhere later; test -s sub/made
        ln -s {outside} trap"""
    finish(start(unstarted, {"sources": "all/sources", "execute": script}, base=base), 0)
    assert contents(everything) == before


def test_a_link_to_a_folder_around_the_sources_is_refused(unstarted):
    (unstarted.folder / "sources").mkdir()
    (unstarted.folder / "sources/top").symlink_to("..")
    errors = finish(start(unstarted, {"sources": "sources", "execute": "true"}), 1)
    assert "load failed" in errors and "sources/top leads to" in errors
    assert_nothing_is_left(unstarted)
