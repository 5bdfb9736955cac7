"""An export's files appear whole or not at all."""

import errno
import os
import resource
import signal
import subprocess

import pytest

from tests.e2e.command import PROGRAM, environment
from tests.e2e.exporting import FORMATS, contents, export
from tests.e2e.harness import TIMEOUT_S, Daemon, wait_for
from tests.e2e.history import Faults


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_write_names_the_cause_and_keeps_the_old_files(known, tmp_path, format):
    result = export(known, "simulation", format, tmp_path / "absent/x", status=1)
    assert "absent/x" in result.stderr and "No such file or directory" in result.stderr

    export(known, "simulation", format, tmp_path / "x")
    for path in tmp_path.iterdir():
        path.write_text("old")
    before = contents(tmp_path)
    with Daemon() as unused:
        Faults(unused).set(sync=errno.ENOSPC)
        result = export(known, "simulation", format, tmp_path / "x", status=1, **unused.env)
    assert "No space left on device" in result.stderr and contents(tmp_path) == before

    result = subprocess.run(
        [PROGRAM, "export", "simulation", "--format", format, "-o", tmp_path / "x"],
        env=environment(known), capture_output=True, text=True, timeout=TIMEOUT_S,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
    assert result.returncode == 1 and "File too large" in result.stderr
    assert contents(tmp_path) == before


def test_a_set_appears_together_or_not_at_all(known, tmp_path):
    (tmp_path / "x.1.sum").mkdir()
    result = export(known, "simulation", "projections", tmp_path / "x", status=1)
    assert "x.1.sum: Is a directory" in result.stderr and os.listdir(tmp_path) == ["x.1.sum"]


def test_a_signal_leaves_no_file(known, tmp_path):
    os.mkfifo(tmp_path / "x.json")  # with no reader, it holds the export at its second file
    process = known.spawn("millimon", "export", "simulation", "--format", "prmon",
                          "--output", tmp_path / "x")
    wait_for(lambda: len(os.listdir(tmp_path)) == 2)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == -signal.SIGTERM and os.listdir(tmp_path) == ["x.json"]


def test_standard_output_is_appended_to_under_any_name(known, tmp_path):
    with open(tmp_path / "log", "a") as log:
        for name in "-", "/dev/stdout", "/dev/fd/1":
            subprocess.run([PROGRAM, "export", "simulation", "--format", "folded", "-o", name],
                           env=environment(known), stdout=log, check=True, timeout=TIMEOUT_S)
    assert (tmp_path / "log").read_text().count("main 7\n") == 3


def test_a_link_and_its_mode_are_kept(known, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    export(known, "simulation", "folded", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and "main 7" in (tmp_path / "real").read_text()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
