"""Batch jobs, first with the service and then with daemons that they start themselves."""

import operator
import re
from pathlib import Path

import pytest

from tests.cluster.machine import wait_for
from tests.cluster.node import VERDICT_S, assert_right, kinds

MANUAL = Path(__file__).parents[2] / "docs/cluster.md"


@pytest.fixture(scope="module", params=["served", "self_started"])
def service(node, request):
    """None if the jobs start their own daemons."""
    if request.param == "self_started":
        yield None
    else:
        node.service.enable()
        yield node.service
        node.service.disable()


@pytest.fixture(scope="module", autouse=True)
def overrunning(node, service):
    """Slurm's shortest limit is a minute, which passes while the other scenarios run."""
    job = node.new_user().submit("millimon run --output kept -- ./solver hold=40 pause=forever",
                                 "--time 1")
    yield job
    job.user.leave()


def final_reports(service, user):
    """The kept one, and the service's. A self-started daemon has died with the job."""
    return [user.report("kept")] + ([service.final_report(user)] if service else [])


def test_script_that_opens_the_manual(user):
    script = re.search(r"^```\w*\n(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)[1]
    assert script.startswith("#!")

    job = user.submit(script)

    assert job.wait() == "COMPLETED"
    assert_right(user.report(f"reports/{job.id}"), job.used())


def test_successive_runs_are_separate_jobs(service, user):
    job = user.submit("""
        millimon run --output kept --name prepare -- ./solver hold=60 burn=0.2
        millimon run --output kept --name solve -- sh -c './solver hold=30 burn=1; exit 3'
        millimon run --output kept --name tidy -- ./solver hold=45 burn=0.6
    """)

    assert job.wait() == "COMPLETED"
    expected = [("prepare", job.id, 0), ("solve", job.id, 3), ("tidy", job.id, 0)]
    reports = user.reports("kept")
    brief = operator.itemgetter("name", "key", "exit_code")
    assert [brief(report["job"]) for report in reports] == expected
    if service:
        assert [brief(each) for each in service.jobs(user)] == expected
    for report, used, (_, _, exit_code) in zip(reports, job.used(), expected, strict=True):
        assert_right(report, [used], exit_code)


def test_ranks_of_srun_are_one_job(user):
    job = user.submit("""
        srun millimon run --output kept -- sh -c 'exec ./solver hold=40 pause=$SLURM_PROCID burn=2'
    """, "--ntasks 2")
    for rank in "01":
        user.wait_at(rank)
    for rank in "01":
        user.resume(rank)

    assert job.wait() == "COMPLETED"
    report = user.report("kept")
    assert report["job"]["key"] == f"{job.id}.0"
    assert sorted(process["rank"] for process in report["processes"]) == [0, 1]
    assert len(job.used()) == 2
    assert_right(report, job.used())


def test_out_of_memory(service, user):
    job = user.submit("millimon run --output kept -- ./solver leak", "--mem 150M")

    assert job.wait() == "OUT_OF_MEMORY"
    for report in final_reports(service, user):
        assert (report["job"]["state"], kinds(report)[0]) == ("killed", "out_of_memory")
        assert report["cgroup"]["limit_kb"] == 150 * 1024
        # The use before the kill, and not what the kill left.
        assert report["cgroup"]["used_kb"] > 100 * 1024
        assert report["peak"]["rss_kb"] > 100 * 1024


def test_scancel(service, user):
    job = user.submit("millimon run --output kept -- ./solver hold=40 pause=forever", "--time 30")
    user.wait_at("forever")
    wait_for(lambda: user.reports("kept"))

    user.run(f"scancel {job.id}")

    assert job.wait() == "CANCELLED"
    user.wait_for_word("cancel", "./kept")
    if service:
        user.wait_for_word("cancel")
    for report in final_reports(service, user):
        assert not {"time_limit", "out_of_memory"} & set(kinds(report))


def test_time_limit(service, overrunning):
    user = overrunning.user

    assert overrunning.wait() == "TIMEOUT"
    wait_for(lambda: "time_limit" in kinds(user.report("kept")), VERDICT_S)
    for report in final_reports(service, user):
        assert kinds(report)[:1] == ["time_limit"]
        assert report["peak"]["rss_kb"] > 40 * 1024
