"""The whole of /jobs."""

from collections.abc import Iterator
from typing import Any

from tests.e2e.harness import Daemon


def every_job(daemon: Daemon) -> Iterator[Any]:
    page = daemon.json("/jobs")
    yield from page["jobs"]
    while page["next"]:
        page = daemon.json("/jobs", before=page["next"])
        yield from page["jobs"]
