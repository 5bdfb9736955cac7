"""The machine as a cluster's node: its operator's service, its users, and their Slurm jobs."""

import itertools
import json
import re
import shlex
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from tests.cluster.machine import Machine, Result, wait_for

# How long after a job's death a report may take to tell of it.
VERDICT_S = 30


class Node(Machine):
    def __init__(self, build: Path, scratch: Path) -> None:
        super().__init__(build / "image", scratch)
        self.service = Service(self)
        self.package: str | None = None
        self._build = build
        self._user_numbers = itertools.count(1)

    def copy_in(self, name: str) -> None:
        self.write(f"/opt/{name}", (self._build / name).read_bytes())

    def install(self, package: str) -> None:
        """Takes "released.deb" or "new.deb"."""
        if package != self.package:
            self.copy_in(package)
            self.run(f"dpkg --install /opt/{package}")
            self.package = package

    def purge(self) -> None:
        if self.package:
            self.run("dpkg --purge millimon")
            self.package = None

    def new_user(self) -> "User":
        user = User(self, f"user{next(self._user_numbers)}")
        self.run(f"install /opt/solver {user.home}")
        return user


class Service:
    SOCKET = "/run/millimon/millimon.sock"

    def __init__(self, node: Machine) -> None:
        self._node = node

    def enable(self) -> None:
        # A reload would change nothing that runs, and is the costliest part.
        self._node.run("systemctl enable --no-reload --now millimon")

    def disable(self) -> None:
        self._node.run("systemctl disable --no-reload --now millimon.socket millimon.service")

    def restart(self, **settings: str) -> Result:
        """With these settings alone. Returns when it is ready, or has failed."""
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        self._node.write("/etc/millimon/millimon.env", lines.encode())
        return self._node.attempt("systemctl restart millimon")

    def show(self, name: str) -> str:
        """A property of the unit, such as MainPID."""
        return self._node.run(f"systemctl show --value --property {name} millimon")

    def get(self, route: str) -> Any:
        """As root, who sees every job. Unlike a command, this cannot reach another daemon."""
        return json.loads(self._node.run(
            f"curl -sS --unix-socket {self.SOCKET}.http {shlex.quote('http://node' + route)}"))

    def jobs(self, user: "User") -> Any:
        """Oldest first."""
        return self.get(f"/jobs?user={user.name}")["jobs"][::-1]

    def report(self, user: "User") -> Any:
        """Of the user's newest job."""
        return self.get(f"/report?user={user.name}")

    def final_report(self, user: "User") -> Any:
        wait_for(lambda: all(job["state"] != "running" for job in self.jobs(user)), VERDICT_S)
        return self.report(user)

    def events(self, user: "User") -> int:
        """How many the user's newest job has; 0 before there is a job."""
        return count_events(self.report(user))


class User:
    """Commands run in the home folder, which holds ./solver."""

    def __init__(self, node: Machine, name: str) -> None:
        self.name = name
        self.home = f"/home/{name}"
        self._node = node
        self._as_user = ("setpriv", "--reuid", name, "--regid", name, "--init-groups",
                         "--reset-env", "env", "-C", self.home)

    def attempt(self, script: str) -> Result:
        return self._node.attempt(script, *self._as_user)

    def run(self, script: str, login: bool = False) -> str:
        """A login has a session and XDG_RUNTIME_DIR, and ends with the script."""
        if login:
            return self._node.run(f"su --login {self.name} --command {shlex.quote(script)}")
        return self._node.run(script, *self._as_user)

    def submit(self, script: str, options: str = "", login: bool = False) -> "Job":
        """Takes the options of sbatch."""
        script = textwrap.dedent(script).strip() + "\n"
        print(script)
        if not script.startswith("#!"):
            script = "#!/bin/bash\n" + script
        self._node.write(f"{self.home}/job.sh", script.encode())
        return Job(self._node, self, self.run(f"sbatch --parsable {options} job.sh", login))

    def leave(self) -> None:
        """Ends the user's jobs, and any daemon that they started."""
        self._node.attempt(f"scancel --user {self.name}; pkill -KILL --uid {self.name}")

    def wait_at(self, pause: str) -> None:
        """Until a solver has reached its step pause=NAME."""
        wait_for(lambda: self._node.read(f"{self.home}/{pause}") is not None)

    def resume(self, pause: str) -> None:
        self._node.run(f"rm {self.home}/{pause}")

    def reports(self, folder: str) -> list[Any]:
        """Those kept in a folder, oldest first."""
        lines = self.attempt(f"millimon report --json ./{folder}").output.splitlines()
        return sorted(map(json.loads, lines), key=lambda report: int(report["job"]["start_ms"]))

    def report(self, folder: str) -> Any:
        reports = self.reports(folder)
        assert len(reports) == 1, f"{folder} should hold one job"
        return reports[0]

    def wait_for_word(self, word: str, source: str = "") -> None:
        """In the text of the report from a folder, or else of the user's newest job."""
        wait_for(lambda: word in self.run(f"millimon report {source}").lower(), VERDICT_S)


class Used(NamedTuple):
    """What a solver says that it used."""

    cpu_s: float
    peak_kb: int
    events: int


class Job:
    def __init__(self, node: Machine, user: User, id: str) -> None:
        self.id = id
        self.user = user
        self._node = node

    def wait(self) -> str:
        """Until Slurm has ended all its processes. Returns its state, such as COMPLETED."""
        wait_for(lambda: self._node.read(f"/run/job-{self.id}.ended") is not None)
        print(f"job {self.id} printed:\n{self.output()}")
        return wait_for(lambda: re.search(rf"^JobId={self.id} .* JobState=(\w+)",
                                          self._node.read("/var/log/slurm/completed") or "",
                                          re.MULTILINE))[1]

    def output(self) -> str:
        """With standard error."""
        return self._node.read(f"{self.user.home}/slurm-{self.id}.out") or ""

    def used(self) -> list[Used]:
        """By each solver that has ended."""
        lines = re.findall(r"solver used (\S+) s, (\d+) kB, (\d+) events", self.output())
        return [Used(float(cpu_s), int(peak_kb), int(events)) for cpu_s, peak_kb, events in lines]


def count_events(report: Any) -> int:
    return sum((process["events"] or {}).get("count", 0) for process in report.get("processes", []))


def kinds(report: Any) -> list[str]:
    return [finding["kind"] for finding in report["findings"]]


def assert_right(report: Any, used: list[Used], exit_code: int = 0) -> None:
    """The report is of a job that ran to its end, and has the figures of just these solvers."""
    assert used, "no solver reached its end"
    assert (report["job"]["state"], report["job"]["exit_code"]) == ("finished", exit_code)
    # A process goes on to exit after it has printed, and under emulation that takes a while.
    assert report["cpu_s"] == pytest.approx(sum(one.cpu_s for one in used), abs=0.25 * len(used))
    assert report["peak"]["rss_kb"] == pytest.approx(sum(one.peak_kb for one in used), rel=0.1)
    assert count_events(report) == sum(one.events for one in used)
