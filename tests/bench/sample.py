"""What `millimon run --sample` costs the job, at the default rate."""

import statistics
from collections.abc import Iterator

from tests.bench.figures import Figure
from tests.bench.run import PROGRAM
from tests.e2e.harness import Daemon

PAIRS = 10
SECONDS = 1


def rate(daemon: Daemon, method: str, sampled: bool) -> float:
    prefix = ("millimon", "run", "--quiet", "--sample") if sampled else ()
    process = daemon.spawn(*prefix, PROGRAM, "compute", SECONDS, MILLIMON_SAMPLE_METHOD=method)
    process.may_print_errors = True
    result = float(process.read_line())
    process.wait()
    return result


def bench_sample_slowdown() -> Iterator[Figure]:
    for method in ("perf", "timer"):
        percents = []
        with Daemon() as daemon:
            daemon.start()
            for pair in range(PAIRS):
                # Each goes first in turn, so that a drift of the machine cancels.
                rates = {i: rate(daemon, method, bool(i)) for i in (pair % 2, 1 - pair % 2)}
                percents.append(100 * (rates[0] / rates[1] - 1))
            used = daemon.final_report()["notices"]["sample_method"]
            samples = daemon.json("/profile")["tree"]["total"]
        assert samples, "a sampler that takes no samples costs nothing"
        yield Figure(f"slowdown of a CPU-bound program, sampled by {used}",
                     statistics.median(percents), "%", at_most=2,
                     detail=f"median of {PAIRS} pairs, {min(percents):.1f} to {max(percents):.1f}; "
                            f"{samples} samples a run")
