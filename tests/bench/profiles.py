"""Merging large sample profiles, against llvm-profdata."""

import filecmp
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.figures import Figure
from tests.e2e.command import PROGRAM
from tests.e2e.profile_text import LLVM_PROFDATA

INPUT_BYTES = 50_000_000  # each of two
SYMBOLS = [f"_ZN6engine{number % 97}Module{number}4stepEPKdm" for number in range(100_000)]


def body(rng: random.Random, depth: int) -> Iterator[str]:
    for offset in range(rng.randrange(4, 60 // depth)):
        start = f"{' ' * depth}{offset}{rng.choice(['', '', '', '.2'])}:"
        kind = rng.random()
        if kind < 0.05 and depth < 4:
            yield f"{start} {rng.choice(SYMBOLS)}:{rng.getrandbits(20)}\n"
            yield from body(rng, depth + 1)
        else:
            targets = rng.choices(SYMBOLS, k=(kind > 0.8) + (kind > 0.95))
            calls = "".join(f" {name}:{rng.getrandbits(12)}" for name in targets)
            yield f"{start} {rng.getrandbits(16)}{calls}\n"


def generate(path: Path, seed: int) -> None:
    """Profiles of one program: about half the functions are in both, with the same lines."""
    rng, size_bytes = random.Random(seed), 0
    with path.open("w") as out:
        for name in rng.sample(SYMBOLS, len(SYMBOLS)):
            size_bytes += out.write(f"{name}:{rng.getrandbits(24)}:{rng.getrandbits(10)}\n")
            size_bytes += out.write("".join(body(random.Random(name), 1)))
            if size_bytes >= INPUT_BYTES:
                return
    raise AssertionError("too few symbols for that size")


def wall_s(folder: Path, *command: str | Path) -> float:
    start = time.monotonic()
    subprocess.run([*command, "a", "--weighted-input=3,b"], cwd=folder, check=True, timeout=300)
    return time.monotonic() - start


def bench_profile_merge() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        generate(folder / "a", 1)
        generate(folder / "b", 2)
        ours = wall_s(folder, PROGRAM, "profile", "merge", "-o", "ours")
        theirs = wall_s(folder, LLVM_PROFDATA, "merge", "--sample", "--text", "-o", "theirs")
        assert filecmp.cmp(folder / "ours", folder / "theirs", shallow=False)
    yield Figure("merging 100 MB of profiles / llvm-profdata", ours / theirs, "x", at_most=1,
                 detail=f"{ours:.2f} s / {theirs:.2f} s")
