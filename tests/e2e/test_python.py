"""The Python module, in real interpreters that report to a real daemon."""

import shutil
import sys
import textwrap

import pytest

from tests.e2e.harness import BUILD, ROOT
from tests.e2e.installed import run, sanitized

pytestmark = pytest.mark.skipif(sanitized(), reason="Python cannot load a sanitized library")

FROM_CHECKOUT = {"PYTHONPATH": str(ROOT / "client-lib/python"),
                 "LD_LIBRARY_PATH": str(BUILD / "client-lib")}


def execute(daemon, source, *arguments, env=FROM_CHECKOUT):
    script = daemon.folder / "script.py"
    script.write_text("import millimon\n" + textwrap.dedent(source))
    process = daemon.spawn(sys.executable, "-W", "error", script, *arguments, **env)
    assert process.wait() == 0, process.errors()
    return daemon.final_report()


def counts(daemon):
    assert daemon.json("/regions")["errors"] == 0
    return {name: region["count"] for name, region in daemon.regions().items()}


def test_pairs_of_a_thread_and_a_region_past_the_limit_are_counted_once(daemon):
    report = execute(daemon, """
        import sys, threading, urllib.request

        def work():
            for _ in range(2):
                for index in range(4000):
                    with millimon.region(f"region {index}"):
                        pass
                if barrier.wait() == 0:
                    millimon.flush()
                    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1])
                barrier.wait()

        barrier = threading.Barrier(5)
        for _ in range(5):
            threading.Thread(target=work).start()
    """, daemon.url + "/regions")
    threads = daemon.json("/threads", pid=report["processes"][0]["pid"])["threads"]
    kept = sum(len(thread["regions"]) for thread in threads)
    assert kept == daemon.json("/status")["limits"]["process_shares"] == 16384
    assert daemon.counter("shares_refused") == 5 * 4000 - kept
    assert set(counts(daemon).values()) == {10}


def test_every_call(daemon):
    report = execute(daemon, """
        import contextlib, time

        @millimon.region("work", cpu=True)
        def work(number):
            "Its own words."
            return 1 / number

        millimon.phase("loop")
        for number in range(3):
            millimon.stat("size", -number)
            millimon.event(number)
            with contextlib.suppress(ZeroDivisionError):
                assert work(number) == 1 / number
        millimon.phase(None)
        with millimon.region("wait"), millimon.idle():
            time.sleep(0.3)
        millimon.mark("done")
        assert work.__doc__ == "Its own words." and millimon.flush(float("inf"))
    """)
    assert report["job"]["name"] == "script.py"
    assert counts(daemon) == {"work": 3, "wait": 1}
    regions = daemon.regions()
    assert regions["work"]["cpu_s"] is not None
    assert report["busy_s"] < sum(region["total_s"] for region in regions.values()) - 0.29
    assert [event["stats"]["size"] for event in daemon.json("/events")["events"]] == [0, -1, -2]
    usage = daemon.json("/usage")
    assert [entry["name"] for entry in usage["phases"] + usage["marks"]] == ["loop", "done"]


def test_generators_and_coroutines_count_only_while_they_run(daemon):
    execute(daemon, """
        import asyncio, time

        @millimon.region("generator")
        def echo():
            try:
                yield (yield "first")
            except KeyError:
                return "caught"

        def outer():
            yield (yield from echo())

        steps = outer()
        assert next(steps) == "first"
        time.sleep(0.5)
        assert steps.send(7) == 7 and steps.throw(KeyError()) == "caught"

        @millimon.region("coroutine")
        async def nap(seconds):
            await asyncio.sleep(seconds)
            return seconds

        closed = []

        @millimon.region("async generator")
        async def numbers():
            try:
                yield (yield 1)
            finally:
                await asyncio.sleep(0)
                closed.append(True)

        async def main():
            endless = asyncio.create_task(nap(60))
            assert await asyncio.gather(nap(0.5), nap(0.1)) == [0.5, 0.1]
            endless.cancel()
            await asyncio.wait([endless])
            assert endless.cancelled() and [n async for n in numbers()] == [1, None]
            early = numbers()
            assert [await early.asend(None), await early.asend(2)] == [1, 2]
            await early.aclose()
            assert len(closed) == 2
            # Left for the loop to close as it shuts down.
            await abandoned.asend(None)

        abandoned = numbers()
        asyncio.run(main())
        assert len(closed) == 3
    """)
    assert counts(daemon) == {"generator": 3, "coroutine": 6, "async generator": 11}
    assert all(region["total_s"] < 0.5 for region in daemon.regions().values())


def test_odd_names_and_numbers(daemon):
    execute(daemon, r"""
        import unittest
        raises = unittest.TestCase().assertRaises
        for name in "a\0b", "a\0c", "\udc80", "é":
            with millimon.region(name):
                millimon.mark(name)
        raises(TypeError, millimon.region, len)
        raises(TypeError, millimon.mark, None)
        raises(TypeError, millimon.event, 1.5)
        raises(OverflowError, millimon.event, -1)
        raises(OverflowError, millimon.event, 2**64)
        raises(OverflowError, millimon.stat, "size", 2**63)
        raises(ValueError, millimon.flush, float("nan"))
        millimon.stat("size", 2**63 - 1)
        millimon.event(2**64 - 1)
    """)
    assert counts(daemon) == {r"a\x00b": 1, r"a\x00c": 1, r"\udc80": 1, "é": 1}
    (event,) = daemon.json("/events")["events"]
    assert (event["event"], event["stats"]) == (2**64 - 1, {"size": 2**63 - 1})


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool_workers_are_in_the_parents_job_with_exact_counts(daemon, method):
    report = execute(daemon, """
        import multiprocessing, sys

        @millimon.region("task")
        def task(number, passed):
            with passed:
                millimon.event(number)

        if __name__ == "__main__":
            # Two workers leave by os._exit after their task, and the last are terminated.
            context = multiprocessing.get_context(sys.argv[1])
            for tasks, limit in (range(2), 1), (range(2, 100), None):
                with context.Pool(2, maxtasksperchild=limit) as pool:
                    pool.starmap(task, [(n, millimon.region("passed")) for n in tasks], 1)
                # The first workers record before their parent does.
                millimon.mark("done")
    """, method)
    assert len(daemon.jobs()) == 1
    assert (report["job"]["state"], report["job"]["name"]) == ("finished", "script.py")
    assert counts(daemon) == {"task": 100, "passed": 100}
    assert sum(process["events"]["count"] for process in report["processes"]) == 100


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_parent_that_records_nothing_still_decides_the_jobs_state(daemon, method):
    report = execute(daemon, """
        import multiprocessing, sys, time

        def task(number):
            millimon.event(number)
            assert millimon.flush()

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                pool.map(task, range(4))
            time.sleep(1)  # The daemon sees the workers go before it hears of their parent.
    """, method)
    assert len(daemon.jobs()) == 1
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("finished", 0)


def test_a_launch_by_the_program_keeps_its_own_key(daemon):
    execute(daemon, """
        import subprocess, sys
        millimon.mark("driver")
        subprocess.run(["env", "MILLIMON_JOB_KEY=other", sys.executable, "-c",
                        "import millimon; millimon.mark('launched')"], check=True)
        assert millimon.flush()
    """)
    assert {job["key"] for job in daemon.jobs()} == {None, "other"}


def test_pip_installs_a_package_that_needs_no_other_library(daemon, tmp_path):
    # pip builds in place, so it gets a copy.
    for name in "client-lib", "common", "proto":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("build"))
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index",
        "--no-cache-dir", "--disable-pip-version-check", "--target", site,
        tmp_path / "client-lib/python", CFLAGS="-O0")
    assert (site / "millimon/py.typed").exists()
    execute(daemon, """
        import ctypes
        with millimon.region("installed"):
            # Native code that asks for the library gets the package's copy.
            assert ctypes.CDLL("libmillimon.so.0").millimon_flush(10000) == 0
    """, env={"PYTHONPATH": str(site)})
    assert counts(daemon) == {"installed": 1}
