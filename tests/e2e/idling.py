"""Whether a daemon is at rest, as the kernel sees it."""

from pathlib import Path

FOREVER = 0xFFFFFFFF  # an int's -1


def waits_without_timeout(pid: int) -> bool:
    """The loop sleeps in epoll_pwait, whose fourth argument is the time until the next timer."""
    words = Path(f"/proc/{pid}/syscall").read_text().split()
    return len(words) > 4 and int(words[4], 16) & FOREVER == FOREVER
