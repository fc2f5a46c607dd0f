"""A server process and its log."""

from __future__ import annotations

import signal
import subprocess
from contextlib import suppress
from pathlib import Path


class Process:
    """One component. A restart appends to the same log."""

    def __init__(self, binary: str, args: list[str], log: Path) -> None:
        self.binary, self.args, self.log = binary, args, log
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                [Path(self.binary).name, *self.args],
                executable=self.binary,
                env={"TZ": "UTC"},
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def stop(self, grace_seconds: float = 3) -> None:
        """SIGTERM, then SIGKILL, as the kubelet stops a container."""
        self.popen.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(grace_seconds)
        self.kill()

    def dump(self, sent: signal.Signals, lines: int) -> None:
        """End with a goroutine dump, cut to `lines` because a whole one runs to megabytes."""
        offset = self.log.stat().st_size
        self.popen.send_signal(sent)
        self.popen.wait()
        with self.log.open("r+b") as log:
            log.seek(offset)
            before, marker, dump = log.read().partition(f"{sent.name}: ".encode())
            kept = (marker + dump).splitlines(keepends=True)[:lines]
            log.truncate(offset + len(before) + sum(map(len, kept)))
