"""The crowd, until its jobs have been saved whole and their rings have filled."""

from collections.abc import Iterator

from tests.bench.crowd import ALL_JOBS, ONE_JOB, hold
from tests.bench.figures import Figure

ON_REQUEST = "it takes half an hour"


def bench_half_hour() -> Iterator[Figure]:
    return hold([ONE_JOB, ALL_JOBS], most_mb_s=1, seconds=900)
