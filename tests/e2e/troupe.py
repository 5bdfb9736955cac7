"""Directs a tree of programs/plain/actor.c under `run` or `watch`, and knows what it holds."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tests.e2e.harness import BUILD, Daemon, wait_for
from tests.e2e.observing import MILLIMON, state

ACTOR = BUILD / "bin" / "actor"
BASE_MB = 2.5  # the most that an actor holds beside its blocks


@dataclass(eq=False)
class Block:
    """Copies by fork have the same one, until they write to it."""

    mb: int


@dataclass(eq=False)
class Space:
    """An address space. A fork's copies take no memory, so no peak need have them until a look."""

    blocks: list[Block] = field(default_factory=list)
    unseen_copies: Sequence[Block] = ()

    @property
    def mb(self) -> int:
        return sum(block.mb for block in self.blocks)

    @property
    def least_mb(self) -> int:
        return sum(block.mb for block in self.blocks if block not in self.unseen_copies)


@dataclass
class Peak:
    least_mb: int = 0
    most_mb: int = 0

    def add(self, least_mb: int, most_mb: int) -> None:
        self.least_mb, self.most_mb = max(self.least_mb, least_mb), max(self.most_mb, most_mb)


@dataclass(eq=False)
class Actor:
    number: int
    fifo: int
    parent: "Actor | None"
    space: Space = field(default_factory=Space)
    has_borrowed: bool = False  # its parent's address space
    pid: int = 0
    threads: int = 1
    cpu_s: float = 0
    peak: Peak = field(default_factory=Peak)
    ended: bool = False


class Troupe(contextlib.ExitStack):
    """`wrapper` is a command that `millimon` is started by."""

    def __init__(self, daemon: Daemon, command: str, wrapper: Sequence[object] = ()) -> None:
        super().__init__()
        self.daemon = daemon
        self.actors: list[Actor] = []
        self.steps: list[str] = []
        self.peak_rss, self.peak_pss = Peak(), Peak()
        self.root = self._cast(None)
        words = [*wrapper, MILLIMON, command, "--quiet", "--interval", 0.02]
        if command == "run":
            self.observer = self.stage = daemon.spawn(*words, ACTOR, 0)
            self._hear(1)
        else:
            self.stage = daemon.spawn(ACTOR, 0)
            self._hear(1)
            self.observer = daemon.spawn(*words, "--pid", self.root.pid)
        wait_for(daemon.jobs)

    def _cast(self, parent: Actor | None) -> Actor:
        path = self.daemon.folder / f"actor-{len(self.actors)}"
        os.mkfifo(path)
        path.chmod(0o644)
        actor = Actor(len(self.actors), os.open(path, os.O_RDWR), parent)
        self.callback(os.close, actor.fifo)
        self.actors.append(actor)
        return actor

    def _hear(self, answers: int) -> None:
        for _ in range(answers):
            number, pid, cpu_ns = map(int, self.stage.read_line().split())
            self.actors[number].pid, self.actors[number].cpu_s = pid, cpu_ns / 1e9

    def _tell(self, actor: Actor, step: str, number: int, answers: int = 1) -> None:
        self.steps.append(f"{actor.number} {step} {number}")
        os.write(actor.fifo, f"{step} {number}".encode())
        self._hear(answers)
        self._note_peaks()

    def _note_peaks(self) -> None:
        levels = self.levels()
        self.peak_rss.add(sum(space.least_mb for space in self._spaces()), levels["rss"])
        self.peak_pss.add(levels["pss"], levels["pss"])
        for actor in self.living():
            actor.peak.add(actor.space.least_mb, actor.space.mb)

    def _spaces(self) -> set[Space]:
        return {actor.space for actor in self.living()}

    def shares_space(self, actor: Actor) -> bool:
        return sum(other.space is actor.space for other in self.living()) > 1

    def living(self) -> list[Actor]:
        return [actor for actor in self.actors if not actor.ended]

    def levels(self) -> dict[str, int]:
        blocks = {block for space in self._spaces() for block in space.blocks}
        return {"rss": sum(space.mb for space in self._spaces()),
                "pss": sum(block.mb for block in blocks),
                "processes": len(self.living()),
                "threads": sum(actor.threads for actor in self.living())}

    def do(self, actor: Actor, step: str, number: int = 0) -> None:
        """Any step but those that start a process."""
        blocks = actor.space.blocks
        if step in ("exec", "exit") and self.shares_space(actor):
            actor.peak.least_mb = 0  # the mark stays with the address space
        if step == "take":
            blocks.append(Block(number))
        elif step == "drop":
            blocks.pop()
        elif step == "write":
            blocks[number] = Block(blocks[number].mb)
        elif step == "thread":
            actor.threads += 1
        elif step == "exec":
            actor.space, actor.threads, number = Space(), 1, actor.number
        actor.ended = step == "exit"
        self._tell(actor, step, number)
        if actor.ended:
            wait_for(lambda: state(actor.pid) in "ZX")
            # Its other threads outlast the first, and one of them may have to free the memory.
            wait_for(lambda: not set(threads_of(actor.pid)) - {str(actor.pid)})

    def start(self, parent: Actor, step: str) -> Actor:
        """After "vfork" the parent takes no more steps."""
        child = self._cast(parent.parent if step == "sibling" else parent)
        child.has_borrowed = step in ("share", "vfork")
        if child.has_borrowed:
            child.space = parent.space
        elif step != "spawn":
            child.space = Space(list(parent.space.blocks), list(parent.space.blocks))
        self._tell(parent, step, child.number, 1 if step == "vfork" else 2)
        return child

    def look(self) -> dict[str, Any]:
        """A point of /usage whose samples were all taken after the last step. Memory is in MB."""
        since_ms = self.daemon.json("/status")["now_ms"] + 1

        def newest() -> dict[str, Any] | None:
            usage = self.daemon.json("/usage")
            # The first may also hold earlier samples, and a peak that fell before it.
            points = [i for i, time_ms in enumerate(usage["time_ms"])
                      if time_ms > since_ms and usage["processes"][i] is not None]
            return {key: usage[key][points[-1]] for key in (
                "rss_kb", "pss_kb", "processes", "threads")} if len(points) > 1 else None
        point = wait_for(newest)
        self.steps.append("look")
        for space in self._spaces():
            space.unseen_copies = ()
        self._note_peaks()
        return point | {key: point[f"{key}_kb"] and point[f"{key}_kb"] / 1024
                        for key in ("rss", "pss")}

    def holds(self, found_mb: float, true_mb: int) -> bool:
        return true_mb * 0.98 - 1 <= found_mb <= true_mb * 1.02 + BASE_MB * len(self.actors)

    def finish(self) -> Any:
        """Ends those that are left, and returns the report."""
        for actor in reversed(self.living()):
            self.do(actor, "exit")
            if actor.parent and not actor.parent.ended:
                self.do(actor.parent, "wait", actor.pid)
        assert self.observer.wait() == 0
        return self.daemon.final_report()


def threads_of(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return []
