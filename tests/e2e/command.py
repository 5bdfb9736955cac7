"""Runs the millimon command."""

import subprocess
from typing import Any

from tests.e2e.harness import BUILD, TIMEOUT_S, Daemon, parse_json

PROGRAM = BUILD / "bin" / "millimon"


def environment(daemon: Daemon, **extra: str) -> dict[str, str]:
    """A daemon that starts by itself stays off the default port, and does not linger."""
    return daemon.environment(**{"LC_ALL": "C.UTF-8", "MILLIMON_LISTEN": "127.0.0.1:0",
                                 "MILLIMON_EXIT_WHEN_IDLE": "60", **extra})


def millimon(daemon: Daemon, *arguments: object, status: int = 0,
             **env: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        **daemon.launch([PROGRAM, *arguments], environment(daemon, **env)), encoding="utf-8",
        stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
    assert result.returncode == status, result
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def prose(daemon: Daemon, *arguments: object, status: int = 0, **env: str) -> str:
    """Standard output without its wrapping and padding."""
    return " ".join(millimon(daemon, *arguments, status=status, **env).stdout.split())


def document(daemon: Daemon, *arguments: object) -> Any:
    return parse_json(millimon(daemon, *arguments, "--json").stdout.encode())
