"""A virtual machine with no network, driven through QEMU's guest agent."""

import base64
import collections
import contextlib
import json
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

# Only a failing test waits this long, so it can be generous to emulation on a loaded host.
TIMEOUT_S = 180.0

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], timeout_s: float = TIMEOUT_S) -> T:
    """Polls until the condition gives something true: ever less often, since asking is costly."""
    start = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - start
        assert waited_s < timeout_s, f"after {timeout_s} s, {condition} still gives {result!r}"
        time.sleep(min(0.05 + waited_s / 10, 1))
    return result


class Result(NamedTuple):
    status: int
    output: str
    errors: str


class AgentError(Exception):
    pass


class Machine:
    """It writes to a layer in the scratch folder, so the image stays as it was built."""

    def __init__(self, image: Path, scratch: Path) -> None:
        self._image = image
        self._disk = scratch / "disk.qcow2"
        self._console = scratch / "console.log"
        self._power = contextlib.ExitStack()
        self._logged: collections.deque[str] = collections.deque(maxlen=2)
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw",
                        "-b", image / "disk", self._disk], check=True)

    def boot(self) -> None:
        print(f"booting, with the console in {self._console}")
        ours, theirs = socket.socketpair()
        with ours, theirs:
            qemu = self._power.enter_context(subprocess.Popen(
                # Even if the tests are killed, the machine must not run on.
                ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", "tcg",
                 "-smp", "2", "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none",
                 "-kernel", self._image / "kernel", "-initrd", self._image / "initrd",
                 "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
                 "-drive", f"file={self._disk},if=virtio,cache=unsafe",
                 "-serial", f"file:{self._console}", "-device", "virtio-rng",
                 "-chardev", f"socket,id=agent,fd={theirs.fileno()}", "-device", "virtio-serial",
                 "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"],
                stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]))
            self._power.callback(qemu.kill)
            ours.settimeout(TIMEOUT_S)
            self._agent = self._power.enter_context(ours.makefile("rw"))
        self.run("systemctl is-system-running --wait || { systemctl --failed; false; }")

    def cut_power(self) -> None:
        """Whatever the guest has not written to its disk is lost."""
        self._power.close()

    def _ask(self, command: str, arguments: dict[str, object]) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._agent,
              flush=True)
        reply = json.loads(self._agent.readline())
        if "error" in reply:
            raise AgentError(reply["error"]["desc"])
        return reply["return"]

    def _log(self, text: str) -> None:
        """Pytest shows this if the test fails. What polling repeats is left out."""
        if text and text not in self._logged:
            print(text)
        self._logged.append(text)

    def attempt(self, script: str, *wrapper: str) -> Result:
        """Runs a shell script as root, or through a wrapper such as setpriv."""
        self._log(f"$ {script}")
        command = [*wrapper, "/bin/sh", "-ec", script]
        started = self._ask("guest-exec",
                            {"path": command[0], "arg": command[1:], "capture-output": True})

        def ended() -> Any:
            state = self._ask("guest-exec-status", started)
            return state if state["exited"] else None

        state: Any = wait_for(ended)
        output, errors = (base64.b64decode(state.get(stream, "")).decode()
                          for stream in ("out-data", "err-data"))
        self._log((output + errors).rstrip())
        return Result(state.get("exitcode", -state.get("signal", 0)), output.strip(), errors)

    def run(self, script: str, *wrapper: str) -> str:
        """Returns the output of a script that must succeed."""
        result = self.attempt(script, *wrapper)
        assert result.status == 0, f"{script}\n{result.errors}"
        return result.output

    def read(self, path: str) -> str | None:
        """None if there is no such file. This starts no process, so it is cheap to poll."""
        try:
            handle = self._ask("guest-file-open", {"path": path})
        except AgentError:
            return None
        reply = self._ask("guest-file-read", {"handle": handle, "count": 1 << 20})
        self._ask("guest-file-close", {"handle": handle})
        return base64.b64decode(reply["buf-b64"]).decode()

    def write(self, path: str, content: bytes) -> None:
        handle = self._ask("guest-file-open", {"path": path, "mode": "w"})
        self._ask("guest-file-write",
                  {"handle": handle, "buf-b64": base64.b64encode(content).decode()})
        self._ask("guest-file-close", {"handle": handle})
