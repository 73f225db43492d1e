"""Run `inlay serve` on loopback, for the scripts that check it."""

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

FREE_PORT = "127.0.0.1:0"
# Only a check that fails waits this long.
PATIENCE = 60

# The clients would otherwise send loopback's requests to any proxy that the environment names.
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE} s until {what}")
        time.sleep(0.05)


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    log: Path

    def address(self, protocol: str) -> str:
        """Wait for the log to say which port was free."""
        def logged() -> list[str]:
            has_ended = self.process.poll() is not None
            text = self.log.read_text()
            records = [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]
            found = [record["address"] for record in records if record["msg"] == "listening" and record["protocol"] == protocol]
            if has_ended and not found:
                raise RuntimeError(f"the server did not start:\n{text}")
            return found

        wait_until(f"the server listens for {protocol}", logged)
        return logged()[0]

    def fetch(self, path: str, body: bytes | None = None) -> str:
        with urllib.request.urlopen(f"http://{self.address('HTTP')}{path}", body, timeout=PATIENCE) as answer:
            return answer.read().decode()

    def metric(self, series: str) -> float:
        """A series that has not been counted yet is 0."""
        samples = (line.rpartition(" ") for line in self.fetch("/metrics").splitlines())
        return sum(float(value) for name, _, value in samples if name == series)


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator[Server]:
    """The command must have --json."""
    inherited = {name: value for name, value in os.environ.items() if name != "INLAY_TOKEN"}
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, env=inherited | (environment or {})) as process:
        try:
            yield Server(process, Path(log.name))
        finally:
            process.kill()
