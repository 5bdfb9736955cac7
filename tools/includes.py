"""Checks that includes run one way: between modules, and between folders at every level.

A module is a source and the header of its name. Usage: includes.py FILE...
"""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePath
from typing import Iterable, Iterator

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)

# What the files under a folder must not include, although it would close no circle.
FORBIDDEN = {
    "common/": ("proto/", "client-lib/", "daemon/", "cli/"),
    "proto/": ("client-lib/", "daemon/", "cli/"),
    "client-lib/": ("daemon/", "cli/"),
    "daemon/": ("client-lib/", "cli/"),
    "daemon/model/": ("daemon/ingest/", "daemon/store/", "daemon/http/", "daemon/log"),
    "cli/": ("client-lib/", "daemon/ingest/", "daemon/store/", "daemon/http/server/"),
}


def branches(source: str, target: str) -> Iterator[tuple[str, str]]:
    """The two entries of one folder that an include leads from and to, unless it stays in one."""
    ours, theirs = (PurePath(path).with_suffix("").parts for path in (source, target))
    for depth, (one, other) in enumerate(zip(ours, theirs), start=1):
        if one != other:
            yield "/".join(ours[:depth]), "/".join(theirs[:depth])
            return


def faults(includes: Iterable[tuple[str, str]]) -> Iterator[str]:
    graph: dict[str, dict[str, str]] = defaultdict(dict)
    for source, target in includes:
        if any(source.startswith(folder) and target.startswith(others)
               for folder, others in FORBIDDEN.items()):
            yield f"{source} must not include {target}"
        for start, end in branches(source, target):
            graph[start][end] = f"{source} includes {target}"
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            steps = [graph[start][end] for start, end in zip(circle, circle[1:])]
            yield "a circle: " + " > ".join(circle) + "".join(f"\n  {step}" for step in steps)
            del graph[circle[0]][circle[1]]


def includes_of(source: str) -> Iterator[tuple[str, str]]:
    with open(source, encoding="utf-8") as file:
        for target in INCLUDE.findall(file.read()):
            yield source, target if "/" in target else str(PurePath(source).with_name(target))


if __name__ == "__main__":
    found = list(faults(pair for source in sys.argv[1:] for pair in includes_of(source)))
    sys.exit("\n".join(found) or 0)
