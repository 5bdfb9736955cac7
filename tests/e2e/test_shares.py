"""Open regions count in shares, and each process of a job has its own source of busy time."""

import pytest
from pytest import approx

from tests.e2e import command, wire
from tests.e2e.harness import BUILD, total, wait_for
from tests.e2e.wire import MS

PLAIN = f"{BUILD}/bin/workload short-children 200"


def in_region(ms):
    return f"echo span x{b'solve'.hex()} {ms * MS} | {BUILD}/bin/puppet"


def test_a_job_that_is_stuck_has_its_time_where_it_is_stuck(ordinary):
    puppet = ordinary.puppet()
    puppet.call("begin", "main")
    puppet.call("span", "setup", 5 * MS)
    puppet.call("begin", "solve")
    puppet.call("span", "setup", 5 * MS)
    puppet.flush()

    def dwarfs_the_rest():
        regions = ordinary.regions()
        return regions["solve"]["open_s"] > 0.95 * regions["main"]["open_s"] \
            and regions["solve"]["open_s"] > 30 * regions["setup"]["total_s"]
    wait_for(dwarfs_the_rest)
    puppet.kill()
    ordinary.final_report()
    ordinary.restart()
    reply = ordinary.json("/regions")
    solve = reply["regions"][0]
    assert (reply["costliest"], solve["name"]) == ("solve", "solve") and solve["share"] > 0.9
    assert sum(region["self_s"] + region["open_self_s"] for region in reply["regions"]) == \
        approx(ordinary.regions()["main"]["open_s"], abs=1e-6)
    page = command.millimon(ordinary, "report").stdout
    row = next(line for line in page.splitlines() if line.split()[:1] == ["solve"])
    assert float(row.split("%")[0].split()[-1]) == approx(100 * solve["share"], abs=0.6)


@pytest.mark.parametrize("script", [
    f"{PLAIN}; {in_region(300)}; {PLAIN}", f"{PLAIN} & {in_region(400)}; wait",
    f"for i in $(seq 20); do {in_region(15)}; done; {PLAIN}"],
    ids=["in turn", "at once", "many short"])
def test_a_script_shows_plain_and_instrumented_programs_once_each(ordinary, script):
    command.millimon(ordinary, "run", "--output", ordinary.folder / "kept", "sh", "-c", script)
    report = ordinary.final_report()
    job = report["job"]["id"]
    regions_s, cpu_s, auto_s = (total(ordinary.follow(job, source=source))
                                for source in ("regions", "cpu", "auto"))
    own_s = sum(each["cpu_s"] for each in report["processes"] if each["name"] == "puppet")
    assert cpu_s - own_s > 0.18 and regions_s > 0.29
    # A program's start counts as plain, which takes a few milliseconds under a sanitizer.
    starts_s = 0.02 * sum(each["name"] == "puppet" for each in report["processes"])
    assert -0.03 < auto_s - (regions_s + cpu_s - own_s) < 0.03 + min(starts_s, 0.7 * own_s)
    assert (report["source"], report["busy_s"]) == ("auto", approx(auto_s))
    assert "busy" not in report["notices"]
    kept = command.document(ordinary, "report", ordinary.folder / "kept")
    assert (kept["source"], kept["busy_s"]) == ("auto", approx(auto_s))
    ordinary.restart()
    assert total(ordinary.follow(job)) == approx(auto_s)


def test_one_instrumented_program_keeps_its_regions_alone(daemon):
    process = daemon.spawn(command.PROGRAM, "run", "--quiet", BUILD / "bin/puppet")
    process.write_line(f"span x{b'solve'.hex()} {100 * MS}")
    process.write_line("idle_begin")
    process.write_line(f"spin {200 * MS}")
    assert process.finish() == 0
    report = daemon.final_report()
    assert report["source"] == "regions"
    assert report["busy_s"] == approx(daemon.regions()["solve"]["total_s"], abs=1e-4)


class Tree:
    """An observer, and under it pid 2, whose library has told that it had used no CPU time."""

    def __init__(self, daemon):
        self.start_ms = wire.now_ms() - 5000
        common = {"family": b"f" * 16, "start_ns": self.start_ms * MS, "start_ticks": 1}
        self.observer = daemon.connect(
            wire.hello("job", stream=b"f" * 16, pid=1, observer=True, **common))
        self.tell_cpu(0, 1000)
        self.library = daemon.connect(wire.hello("job", pid=2, **common))
        self.library.flush(wire.usage(self.start_ms * MS, user_ns=1, system_ns=0))

    def bin(self, second, ms, source):
        return wire.busy(self.start_ms + 1000 * second, [(ms * MS, 2000 * MS)], 1000, source)

    def tell_cpu(self, second, ms):
        self.observer.flush(self.bin(second, ms, wire.Source.CPU))

    def tell_regions(self, second, busy_ms, cpu_ms):
        self.library.flush(self.bin(second, busy_ms, wire.Source.REGIONS),
                           wire.usage(user_ns=1 + cpu_ms * MS, system_ns=0))

    def end(self):
        self.library.flush(wire.exited())
        self.observer.flush(wire.exited())


def test_each_second_has_the_regions_and_what_else_ran(daemon):
    tree = Tree(daemon)
    tree.tell_regions(1, busy_ms=400, cpu_ms=1000)  # it spins for the rest
    tree.tell_cpu(1, 1000)
    tree.tell_regions(2, busy_ms=1000, cpu_ms=2000)
    tree.tell_cpu(2, 1500)
    tree.tell_cpu(3, 700)
    tree.end()
    start_ms = daemon.final_report()["job"]["start_ms"]
    for job in {"job": "job"}, {}:
        reply = daemon.json("/summary", since=start_ms, **job)
        seconds = [sum(reply["values"][1000 * second:][:1000]) for second in range(4)]
        assert (reply["source"], seconds) == ("auto", approx([1, 0.4, 1.5, 0.7]))
    assert [daemon.json("/summary", job="job", pid=pid)["source"] for pid in (1, 2)] == \
        ["cpu", "regions"]


def test_regions_that_are_told_too_late_to_be_taken_out_get_a_notice(daemon):
    tree = Tree(daemon)
    tree.tell_cpu(1, 1000)
    tree.tell_regions(1, busy_ms=900, cpu_ms=900)
    tree.tell_cpu(2, 0)
    tree.end()
    assert "0.9 s of busy time may count twice" in daemon.final_report()["notices"]["busy"]
