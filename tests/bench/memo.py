"""What recording a call in a memoization profile costs, with few inputs and with many."""

import dataclasses
from collections.abc import Iterator

from tests.bench.figures import Figure
from tests.bench.library import ratios


def bench_memo() -> Iterator[Figure]:
    for figure in ratios("bench_memo", "two timestamps"):
        yield dataclasses.replace(figure, at_most=4)
