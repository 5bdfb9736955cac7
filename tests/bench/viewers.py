"""Many clients that each repeat some requests, on schedules that are not in step."""

import asyncio
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

HEADERS = "Host: localhost\r\nCache-Control: max-age=1\r\n"  # as the dashboard sends
NEXT_MS = re.compile(rb'(?:Millimon-Next-Ms: |"next_ms":)(\d+)')
LENGTH = re.compile(rb"(?i)content-length: (\d+)")


@dataclass
class Viewers:
    """In a path, {job} is the viewer's job and {since} follows the replies to that path."""

    port: int
    periods_s: Mapping[str, float]
    delays_s: list[float] = field(default_factory=list)

    async def _view(self, job: int, seconds: float, rng: random.Random) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        start = time.monotonic()
        due = {path: start + rng.random() * period for path, period in self.periods_s.items()}
        since = dict.fromkeys(due, -1000)
        while (when := due[path := min(due, key=due.__getitem__)]) < start + seconds:
            await asyncio.sleep(when - time.monotonic())
            sent = time.monotonic()
            target = path.format(job=job, since=since[path])
            writer.write(f"GET {target} HTTP/1.1\r\n{HEADERS}\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            length = LENGTH.search(head)
            if not head.startswith(b"HTTP/1.1 200") or not length:
                raise RuntimeError(f"{target}: {head!r}")
            body = await reader.readexactly(int(length[1]))
            self.delays_s.append(time.monotonic() - sent)
            if following := NEXT_MS.search(head + body):
                since[path] = int(following[1])
            due[path] += self.periods_s[path]
        writer.close()

    def run(self, jobs: list[int], seconds: float) -> None:
        """One viewer for each entry of `jobs`."""
        async def together() -> None:
            rng = random.Random(1)
            await asyncio.gather(*(self._view(job, seconds, rng) for job in jobs))
        asyncio.run(together())
