"""Start servers on loopback, and put a load on them by the Open Inference Protocol's binary extension."""

import asyncio
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

import cases

HEADER_LENGTH = "Inference-Header-Content-Length"
START_SECONDS = 300

Array = np.ndarray[Any, Any]
Command = Sequence[str | Path]


@dataclass
class Request:
    body: bytes
    header_length: int
    # What ONNX Runtime gives for the first output.
    expected: Array


@dataclass
class Answer:
    status: int
    seconds: float
    version: str = ""
    output: Array | None = None

    def equals(self, expected: Array) -> bool:
        return self.output is not None and self.output.shape == expected.shape and float(np.abs(self.output - expected).max()) < 1e-3


def token_requests(model: Path, lengths: Sequence[int]) -> list[Request]:
    """A request of one row of random tokens for each length, so that an answer that reaches the wrong client shows."""
    session, random = cases.reference_session(model), np.random.default_rng(0)
    requests = []
    for length in lengths:
        feed = {i.name: np.full((1, length), "mask" in i.name, np.int64) for i in session.get_inputs()}
        feed["input_ids"] = random.integers(1000, 20000, (1, length))
        inputs = [{"name": name, "datatype": "INT64", "shape": x.shape, "parameters": {"binary_data_size": x.nbytes}} for name, x in feed.items()]
        header = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
        requests.append(Request(header + b"".join(x.tobytes() for x in feed.values()), len(header), session.run(None, feed)[0]))
    return requests


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def start(command: Command, port: int) -> subprocess.Popen[bytes]:
    """Start a server, and wait until it is ready."""
    server = subprocess.Popen(command)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(f"http://127.0.0.1:{port}/v2/health/ready").close()
            return server
        except OSError:
            time.sleep(0.05)
    server.kill()
    raise SystemExit(f"{command[0]} did not become ready")


def stop(server: subprocess.Popen[bytes]) -> int:
    server.terminate()
    return server.wait()


@contextmanager
def running(command: Command, port: int) -> Iterator[subprocess.Popen[bytes]]:
    server = start(command, port)
    try:
        yield server
    finally:
        stop(server)


def inlay_command(inlay: str, path: Path, port: int, *flags: str) -> Command:
    return [inlay, "serve", path, "--name", "model", "--http", f"127.0.0.1:{port}", "--log-level", "warn", *flags]


class Client:
    """Connections, without a bound on their number, to the model called "model"."""

    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}/v2/models/model/infer"
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def infer(self, request: Request) -> Answer:
        """A connection that fails has the status 0."""
        began = time.perf_counter()
        try:
            async with self.session.post(self.url, data=request.body, headers={HEADER_LENGTH: str(request.header_length)}) as response:
                body = await response.read()
        except aiohttp.ClientError:
            return Answer(0, time.perf_counter() - began)
        answer = Answer(response.status, time.perf_counter() - began)
        if response.ok:
            length = int(response.headers[HEADER_LENGTH])
            header = json.loads(body[:length])
            shape = header["outputs"][0]["shape"]
            answer.version = header.get("model_version")
            answer.output = np.frombuffer(body, np.float32, int(np.prod(shape)), length).reshape(shape)
        return answer


async def in_turn(clients: int, going: Callable[[], bool], send: Callable[[int], Awaitable[None]]) -> None:
    """Have each client send again as soon as it is answered. send is given a number that differs between clients, and from turn to turn."""
    async def client(number: int) -> None:
        while going():
            await send(number)
            number += 1
    await asyncio.gather(*map(client, range(clients)))


async def measure(port: int, requests: list[Request], clients: int, seconds: float) -> tuple[float, list[float]]:
    """Return the requests answered in a second, and the time of each. Every answer must be right."""
    latencies: list[float] = []
    async with Client(port) as client:
        async def send(number: int) -> None:
            request = requests[number % len(requests)]
            answer = await client.infer(request)
            if not answer.equals(request.expected):
                raise SystemExit(f"an answer with the status {answer.status} is wrong")
            latencies.append(answer.seconds)
        began = time.perf_counter()
        await in_turn(clients, lambda: time.perf_counter() < began + seconds, send)
        return len(latencies) / (time.perf_counter() - began), latencies
