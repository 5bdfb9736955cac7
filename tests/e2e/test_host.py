"""The library leaves its host alone, whatever the host does.

Every test also checks that nothing is printed, and every call of a puppet that errno is kept.
"""

import errno
import signal

import pytest

from tests.e2e.harness import BUILD, wait_for


def test_a_forked_child_starts_afresh_in_the_same_job(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.call("span", "both", 0)
    puppet.call("begin", "parent")
    child = puppet.call("fork").result
    puppet.call("event", 2)
    puppet.call("span", "both", 0)
    puppet.flush()
    assert puppet.call("_exit", 0).result == 0
    puppet.call("event", 3)
    puppet.flush()

    assert len(daemon.jobs()) == 1
    processes = {process["pid"]: process for process in daemon.json("/report")["processes"]}
    assert {pid: (process["events"]["count"], len(process["open_regions"]))
            for pid, process in processes.items()} == {puppet.pid: (2, 1), child: (1, 0)}
    assert [daemon.regions(pid=pid)["both"]["count"] for pid in processes] == [1, 1]
    assert puppet.finish() == 0
    assert daemon.final_report()["job"]["state"] == "finished"


def test_the_exit_of_a_child_that_never_reported_does_not_end_its_parent(daemon):
    # LeakSanitizer complains in a forked child about the parent's threads.
    puppet = daemon.puppet(ASAN_OPTIONS="detect_leaks=0")
    puppet.call("event", 1)
    puppet.call("fork")
    assert puppet.call("exit", 0).result == 0
    puppet.call("event", 2)
    puppet.flush()
    process = daemon.only_process()
    assert (process["state"], process["events"]["count"]) == ("running", 2)


def test_forks_while_another_thread_is_in_the_library(daemon):
    assert daemon.spawn("fork_storm", 20).wait() == 0
    wait_for(lambda: len(daemon.final_report()["processes"]) == 21)
    assert daemon.regions()["child"]["count"] == 20


def test_exec_continues_the_same_process(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.call("span", "step", 0)
    puppet.call("begin", "before exec")
    puppet.call("exec")
    puppet.call("event", 2)
    puppet.call("span", "step", 0)
    assert puppet.finish() == 0
    # The daemon may see the death before it hears of the exec.
    wait_for(lambda: daemon.get("/events/2").status == 200)
    (process,) = daemon.final_report()["processes"]
    assert (process["state"], process["events"]["count"]) == ("finished", 2)
    assert process["open_regions"] == []
    assert (len(daemon.jobs()), daemon.regions()["step"]["count"]) == (1, 2)


def test_more_threads_come_and_go_than_there_are_boards(daemon):
    assert daemon.spawn("hammer", 1100, 4, 3, 1).wait() == 0
    assert daemon.final_report()["processes"][0]["events"]["count"] == 4400
    assert daemon.regions()["inner"]["count"] == 3 * 4400
    # The library makes this many boards before it reuses one.
    assert len(daemon.json("/threads")["threads"]) == 32


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_an_unloaded_plugin(daemon, linkage):
    # LeakSanitizer guesses the extent of a plugin's thread-local block, and can crash on its guess.
    host = daemon.spawn("e2e_plugin_host", BUILD / "bin" / f"e2e_plugin_{linkage}.so",
                        ASAN_OPTIONS="intercept_tls_get_addr=0")
    host.read_line()
    wait_for(lambda: daemon.get("/events/1").status == 200)
    assert host.finish() == 0
    assert daemon.final_report()["job"]["state"] == "finished"
    assert daemon.regions()["plugin"]["count"] == 1


def test_a_host_that_closes_and_reuses_every_descriptor(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    puppet.flush()
    puppet.call("replace_descriptors")
    puppet.call("event", 2)
    wait_for(lambda: puppet.call("flush", 1000).result == 0)
    puppet.call("event", 3)
    puppet.flush()
    assert daemon.only_process()["events"]["count"] == 3
    assert daemon.json("/events/3")["rss_kb"] > 0
    puppet.call("stop")
    assert puppet.call("count_disturbed_descriptors").result == 0


def test_calls_after_exit_has_begun(daemon):
    program = daemon.spawn("late_calls")
    assert [program.read_line(), program.read_line()] == ["handler", "destructor"]
    assert program.wait() == 7
    job = daemon.final_report()["job"]
    assert (job["state"], job["exit_code"]) == ("finished", 7)


def test_the_process_ends_with_its_last_thread_after_main_has_left(daemon):
    assert daemon.spawn("main_leaves").wait() == 0
    (process,) = daemon.final_report()["processes"]
    assert (process["state"], process["events"]["last"]) == ("finished", 2)


def test_the_process_ends_after_main_has_left_even_with_no_descriptor_to_spare(daemon):
    # LeakSanitizer needs to open files at exit.
    assert daemon.spawn("main_leaves", "no files", ASAN_OPTIONS="detect_leaks=0").wait() == 0
    assert daemon.final_report()["job"]["state"] == "finished"


def test_signals_are_left_alone(daemon):
    puppet = daemon.puppet()
    before = puppet.call("claimed_signals").result
    puppet.call("event", 1)
    puppet.flush()
    assert puppet.call("claimed_signals").result == before
    assert puppet.call("receive_blocked_signal").result == signal.SIGUSR1


def test_start_is_too_late_after_first_use_and_calls_after_stop_do_nothing(daemon):
    puppet = daemon.puppet()
    puppet.call("event", 1)
    assert puppet.call("start").result == -errno.EALREADY
    puppet.call("stop")
    puppet.call("event", 2)
    puppet.call("span", "after stop", 0)
    assert puppet.finish() == 0
    assert daemon.final_report()["processes"][0]["events"]["last"] == 1
    assert "after stop" not in daemon.regions()
