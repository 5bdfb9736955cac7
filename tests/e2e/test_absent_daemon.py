"""The program runs on whether the daemon is missing, late, stopped or restarted."""

import errno

from tests.e2e.harness import wait_for


def work(puppet, first_event):
    puppet.call("phase", "work")
    puppet.call("mark", "here")
    puppet.call("stat", "tracks", 1)
    for number in range(first_event, first_event + 10):
        puppet.call("event", number)
        puppet.call("span", "step", 0)


def test_no_daemon(unstarted):
    puppet = unstarted.puppet()
    work(puppet, 0)
    assert puppet.call("status").result < 0
    assert puppet.call("flush", 20).result < 0
    assert puppet.finish() == 0


def test_a_late_daemon_gets_everything(unstarted):
    puppet = unstarted.puppet()
    work(puppet, 0)
    daemon = unstarted.start()
    wait_for(lambda: puppet.call("status").result == 0)
    puppet.flush()
    process = daemon.only_process()
    assert (process["events"]["count"], process["phases"][0]["name"]) == (10, "work")
    assert daemon.regions()["step"]["count"] == 10


def test_a_stopped_daemon_holds_up_neither_calls_nor_exit(daemon):
    puppet = daemon.puppet()
    work(puppet, 0)
    puppet.flush()
    with daemon.process.paused():
        puppet.call("record_range", 10, 20_000)
        assert puppet.call("flush", 20).result == -errno.ETIMEDOUT
        assert puppet.finish() == 0
    (process,) = daemon.final_report()["processes"]
    assert (process["state"], process["events"]["count"]) == ("finished", 20_000)


def test_a_full_journal_drops_the_oldest_events_and_the_gap_is_counted(unstarted):
    puppet = unstarted.puppet()
    puppet.call("stat", "defined early", 1)
    puppet.call("record_range", 0, 150_000)
    daemon = unstarted.start()
    wait_for(lambda: puppet.call("status").result == 0)
    puppet.flush()
    events = daemon.only_process()["events"]
    assert events["dropped"] == daemon.counter("events_dropped") > 0
    assert (events["count"] + events["dropped"], events["last"]) == (150_000, 149_999)
    assert daemon.json("/events/149999")["stats"] == {"defined early": 1}


def test_the_library_reconnects_after_the_daemon_is_killed(daemon):
    puppet = daemon.puppet()
    work(puppet, 0)
    puppet.flush()
    daemon.kill()
    wait_for(lambda: puppet.call("status").result < 0)
    work(puppet, 10)
    daemon.restart()
    wait_for(lambda: puppet.call("status").result == 0)
    puppet.flush()
    assert set(range(10, 20)) <= {event["event"] for event in daemon.json("/events")["events"]}
    assert daemon.regions()["step"]["count"] == 20


def test_disabled_means_no_contact(daemon):
    puppet = daemon.puppet(MILLIMON_DISABLE="1")
    work(puppet, 0)
    assert puppet.call("status").result < 0
    assert puppet.finish() == 0
    assert daemon.jobs() == []


def test_the_library_explains_itself_when_asked(unstarted):
    puppet = unstarted.puppet(MILLIMON_LOG="1")
    puppet.may_print_errors = True
    work(puppet, 0)
    assert wait_for(lambda: str(unstarted.socket) in puppet.errors())
