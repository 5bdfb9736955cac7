"""Lists that stop at a limit take short cuts. They must give the start of the whole list."""

import random

from tests.e2e import wire


def test_jobs_are_found_alike_in_memory_and_on_disk(daemon):
    rng, names = random.Random(1), []

    def add_jobs(count, share_running):
        for _ in range(count):
            names.append(rng.choice("aaaaaaaabbc") if len(names) != 45 else "rare")
            running = names[-1] == "rare" or rng.random() < share_running
            daemon.connect(wire.hello(names[-1])).flush(*[] if running else [wire.exited()])

    add_jobs(40, 0)
    daemon.restart()
    assert daemon.json("/report", job=7)  # back in memory, out of order
    add_jobs(80, 0.5)
    for name in (None, "a", "b", "c", "rare"):
        wanted = [number for number, own in enumerate(names, 1) if name in (None, own)][::-1]
        named = {"job": name} if name else {}
        assert daemon.json("/report", **named)["job"]["id"] == wanted[0]
        for _ in range(12):
            limit, before = rng.randrange(1, 2 ** rng.randrange(1, 8)), rng.randrange(1, 130)
            page = daemon.json("/jobs", limit=limit, before=before, **named)
            left = [number for number in wanted if number < before]
            assert [job["id"] for job in page["jobs"]] == left[:limit]
            assert (page["next"] is not None) == (len(left) > limit)


def test_a_profile_with_a_limit_is_the_start_of_the_whole(daemon):
    rng = random.Random(1)
    calls = [wire.call(f"f{number}", line) for number in range(40) for line in range(1, 4)]
    daemon.connect(wire.hello()).flush(
        *(wire.sample(*rng.choices(calls, k=rng.randrange(1, 6)), weight=rng.randrange(1, 4))
          for _ in range(400)))
    whole = daemon.json("/profile", limit=1000)
    for limit in (1, 2, 7, 20, 60):
        short = daemon.json("/profile", limit=limit)
        assert short["functions"] == whole["functions"][:limit]
        assert short["lines"] == [line | {"targets": line["targets"][:limit]}
                                  for line in whole["lines"][:limit]]
