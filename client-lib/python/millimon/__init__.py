"""Regions, events and phases of a Python program, sent to millimond.

Everything is thread-safe and works with no daemon. Only flush waits.
"""

from __future__ import annotations

import math
import operator
from typing import SupportsIndex

from . import _library
from ._spans import Span

__all__ = ["event", "flush", "idle", "mark", "phase", "region", "stat"]

_CPU = 1
_MEMORY = 2
_MAX_TIMEOUT_MS = 2**31 - 1


class region(Span):
    """A named span of one thread's time: `with region("solve"):` or `@region("solve")`.

    `cpu` also sums the thread's CPU time, and `memory` the change in the process's vmem and rss.
    A name keeps the options that it was first given.
    """

    def __init__(self, name: str, *, cpu: bool = False, memory: bool = False) -> None:
        self._arguments = name, (_CPU if cpu else 0) | (_MEMORY if memory else 0)
        self._define()

    def _define(self) -> None:
        name, flags = self._arguments
        self._number = _library.region_define(_library.encode(name), flags)

    def __setstate__(self, state: dict[str, object]) -> None:
        # A region's number means nothing in the process that unpickles it.
        vars(self).update(state)
        self._define()

    def __enter__(self) -> None:
        _library.start()
        _library.begin(self._number)

    def __exit__(self, *exception: object) -> None:
        _library.end(self._number)


class idle(Span):
    """A wait inside a region, which is not busy time: `with idle():` or `@idle()`."""

    def __enter__(self) -> None:
        _library.start()
        _library.idle_begin()

    def __exit__(self, *exception: object) -> None:
        _library.idle_end()


def _integer(value: SupportsIndex, least: int, most: int) -> int:
    """ctypes would silently keep the low bits."""
    number = operator.index(value)
    if not least <= number <= most:
        raise OverflowError(f"the number must be from {least} to {most}")
    return number


def event(number: SupportsIndex) -> None:
    """Records CPU time, wall time and memory as this unit of work starts."""
    _library.start()
    _library.event(_integer(number, 0, 2**64 - 1))


def stat(name: str, value: SupportsIndex) -> None:
    """Sets a figure of the program's own, which every later event carries."""
    _library.start()
    _library.stat_set(_library.encode(name), _integer(value, -2**63, 2**63 - 1))


def phase(name: str | None) -> None:
    """Ends the previous phase and starts this one. None or "" only ends."""
    _library.start()
    _library.phase(None if name is None else _library.encode(name))


def mark(name: str) -> None:
    """Records a labelled instant."""
    _library.start()
    _library.mark(_library.encode(name))


def flush(timeout_s: float = 5.0) -> bool:
    """Waits until the daemon has stored everything so far, and says whether it has."""
    if not timeout_s >= 0:
        raise ValueError("timeout_s must be 0 or more")
    _library.start()
    return bool(_library.flush(math.ceil(min(timeout_s * 1000, _MAX_TIMEOUT_MS))) == 0)
