"""Random sample profiles in LLVM's text format, from few enough names and lines to overlap."""

import random
from collections.abc import Iterator
from typing import NamedTuple

LLVM_PROFDATA = "llvm-profdata-14"

SYMBOLS = ["main", "f", "f2", "F", "_Z3fooi", "_Z3foo", "g.llvm.123", "é"]
NAMES = [*SYMBOLS, "ns::run(int, char)", "a.c:local", "operator new", "x:1y"]


class Shape(NamedTuple):
    contexts: bool = False
    checksums: bool = False
    huge: bool = False  # counts that saturate once they are weighted


def count(rng: random.Random, shape: Shape) -> int:
    if shape.huge and rng.random() < 0.2:
        return rng.getrandbits(58)
    return rng.choice([0, 1, 1, 2, rng.randrange(10**6)])


def location(rng: random.Random) -> str:
    return f"{rng.choice([0, 1, 2, 9, 10, 65535])}{rng.choice(['', '', '.0', '.2', '.10'])}"


def body(rng: random.Random, shape: Shape, depth: int) -> Iterator[str]:
    indent = " " * depth
    wide = rng.random() < 0.1  # past the length at which a list is indexed
    for _ in range(90 if wide else rng.randrange(6)):
        where = rng.randrange(120) if wide else location(rng)
        if not shape.contexts and depth < 5 and rng.random() < (0.02 if wide else 0.3):
            yield f"{indent}{where}: {rng.choice(NAMES[-6:])}:{count(rng, shape)}"
            yield from body(rng, shape, depth + 1)
        else:
            targets = (f" {name}:{count(rng, shape)}"
                       for name in rng.choices(NAMES, k=rng.choice([0, 0, 1, 4])))
            yield f"{indent}{where}: {count(rng, shape)}{''.join(targets)}"
        if rng.random() < 0.05:
            yield rng.choice(["", f"{indent}# a comment"])
    metadata = [f"{indent}!Attributes: {rng.randrange(4)}"] if rng.random() < 0.3 else []
    if shape.checksums and (depth == 1 or rng.random() < 0.8):
        metadata.append(f"{indent}!CFGChecksum: {rng.choice([7, 7, 7, 7, 2**64 - 1])}")
    yield from rng.sample(metadata, len(metadata))


def random_profile(rng: random.Random, shape: Shape, functions: int) -> str:
    lines = []
    for _ in range(functions):
        name = rng.choice(SYMBOLS if shape.contexts else NAMES)
        if shape.contexts:
            callers = (f"{caller}:{location(rng)} @ "
                       for caller in rng.choices(SYMBOLS[:3], k=rng.randrange(3)))
            name = f"[{''.join(callers)}{name}]"
        lines += [f"{name}:{count(rng, shape)}:{count(rng, shape)}", *body(rng, shape, 1)]
    return "\n".join(lines) + "\n"
