"""Perf events follow the job's cpuset, which is made up here."""

import os
from pathlib import Path

import pytest

from tests.e2e.harness import BUILD, total, wait_for
from tests.e2e.observing import MILLIMON, WORKLOAD, live_report, require_switches
from tests.e2e.test_cgroup import plant

CPUS = sorted(os.sched_getaffinity(0))
V2 = {"proc/self/cgroup": "0::/job/step/task",
      "proc/self/mountinfo": "4 3 0:2 / /c rw - cgroup2 cgroup2 rw",
      "c/cpuset.cpus.effective": "0-999"}, "c/job/cpuset.cpus.effective"
V1 = {"proc/self/cgroup": "5:cpu:/other\n4:cpuset:/job\n0::/",
      "proc/self/mountinfo": "3 1 0:1 / /u rw - cgroup cgroup rw,cpu\n"
                             "4 1 0:2 / /c rw - cgroup cgroup rw,cpuset",
      "c/cpuset.effective_cpus": "0-999"}, "c/job/cpuset.effective_cpus"

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
needs_sampler = pytest.mark.skipif(not (BUILD / "bin" / "libmillimon_sampler.so").exists(),
                                   reason="built without libdw")


def start(daemon, cpuset, *options, version=V2, wrapper=(), **env):
    """Bound to one CPU, as by a launcher. Returns `run` and the command's pid."""
    files, list_file = version
    plant(daemon.folder, files | {list_file: cpuset})
    process = daemon.spawn("/usr/bin/taskset", "-c", CPUS[0], MILLIMON, "run", "--quiet",
                           "--interval", 0.05, *options, *wrapper, WORKLOAD, "hold", 1,
                           MILLIMON_CGROUP_ROOT=str(daemon.folder), **env)
    process.may_print_errors = bool(options)
    return process, int(process.read_line())


def rings(process):
    return Path(f"/proc/{process.pid}/maps").read_text().count("[perf_event]")


def finish(daemon, process):
    """Checks that the bins hold all the work, and returns the notices."""
    assert process.finish() == 0
    report = daemon.final_report()
    # A hypervisor's stolen time counts as busy.
    assert total(daemon.follow(report["job"]["id"])) >= 0.9 * float(process.read_line())
    return report["notices"]


def cpuset_of(count):
    """Two of them are real."""
    return f"{CPUS[0]},{CPUS[1]},5000-{5000 + count - 3}"


@pytest.mark.parametrize("version", [V1, V2], ids=["v1", "v2"])
def test_there_are_events_on_the_cpuset_alone(daemon, version):
    process, _ = start(daemon, CPUS[0], version=version)
    require_switches(daemon)
    assert rings(process) == 1
    assert finish(daemon, process)["cpu_method"] == "switches"


@needs_two_cpus
def test_a_change_of_affinity_within_the_cpuset_loses_nothing(daemon):
    process, command = start(daemon, cpuset_of(32))
    require_switches(daemon)
    os.sched_setaffinity(command, [CPUS[1]])
    assert rings(process) == 2
    assert finish(daemon, process)["cpu_method"] == "switches"


@needs_two_cpus
@pytest.mark.parametrize("change", ["the cpuset grows", "the command leaves it"])
def test_a_job_that_gains_cpus_is_polled(daemon, change):
    # Its work follows the change, and it then stays, since only a live process shows its affinity.
    process, command = start(daemon, CPUS[0],
                             wrapper=["sh", "-c", 'echo $$; read x; exec "$0" "$@"'])
    require_switches(daemon)
    if change == "the cpuset grows":
        plant(daemon.folder, {V2[1]: cpuset_of(3)})
    else:
        os.sched_setaffinity(command, [CPUS[1]])
    process.write_line("work")
    process.read_line()
    wait_for(lambda: live_report(daemon)["notices"]["cpu_method"] == "polling")
    assert "gained CPUs" in finish(daemon, process)["cpu"]


@needs_two_cpus
@needs_sampler
def test_a_profile_says_that_it_lacks_the_gained_cpus(daemon):
    process, _ = start(daemon, CPUS[0], "--sample")
    require_switches(daemon)
    assert rings(process) == 2
    plant(daemon.folder, {V2[1]: cpuset_of(3)})
    assert "none from the CPUs that the job gained" in finish(daemon, process)["sample"]


@needs_two_cpus
@needs_sampler
def test_a_large_cpuset_gets_no_events(daemon):
    process, _ = start(daemon, cpuset_of(33), "--sample")
    assert rings(process) == 0
    notices = finish(daemon, process)
    assert (notices["cpu_method"], notices["sample_method"]) == ("polling", "timer")
    for text in notices["cpu"], notices["sample"], process.errors():
        assert "may use 33 CPUs" in text
    assert daemon.json("/profile")["tree"]["total"] > 0


@needs_two_cpus
@needs_sampler
def test_events_can_be_asked_for_on_a_large_cpuset(daemon):
    process, _ = start(daemon, cpuset_of(256), "--sample",
                       MILLIMON_CPU_METHOD="switches", MILLIMON_SAMPLE_METHOD="perf")
    assert "256 CPUs" not in process.errors() + str(live_report(daemon)["notices"])
    require_switches(daemon)
    assert rings(process) == 4
    assert finish(daemon, process)["sample_method"] == "perf"
