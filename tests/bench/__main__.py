"""Runs benchmarks by name, or all of them, and fails if any misses a target.

A benchmark is a function `bench_NAME` in a module of this package. It yields figures. If the
module has ON_REQUEST, which gives the reason, its benchmarks run only by name.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.bench.figures import Figure


def benchmarks() -> dict[str, Callable[[], Iterator[Figure]]]:
    found = {}
    for entry in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not entry.name.startswith("_"):
            module = importlib.import_module(f"tests.bench.{entry.name}")
            found.update({name.removeprefix("bench_"): function
                          for name, function in vars(module).items() if name.startswith("bench_")})
    return found


def main(names: list[str]) -> int:
    known = benchmarks()
    if unknown := [name for name in names if name not in known]:
        print(f"no benchmark {unknown[0]}; there are: {' '.join(known)}", file=sys.stderr)
        return 2
    missed = 0
    for name in names or known:
        print(f"\n== {name}", flush=True)
        reason = getattr(sys.modules[known[name].__module__], "ON_REQUEST", None)
        if reason and not names:
            print(f"left out, since {reason}; `./dev bench {name}` runs it")
            continue
        for figure in known[name]():
            print(figure, flush=True)
            missed += not figure.met
    print(f"\n{missed} targets missed" if missed else "\nevery target met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
