"""Check that two replicas behind deploy/nginx.conf lose no request through a new version, a bad one, and rolling restarts.

usage: python tools/check_replicas.py [--inlay PATH] [--nginx PATH] [--restarts N]

It needs nginx, onnxruntime, onnx and aiohttp, and downloads nothing.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import load

CONFIGURATION = Path(__file__).resolve().parent.parent / "deploy/nginx.conf"
# Those of the balancer and the replicas, which free ones replace.
CONFIGURED_PORTS = (8100, 8101, 8102)
CLIENTS = 16
PAUSE_SECONDS = 0.5


def model_file(version: int) -> bytes:
    """An embedding and some products, with weights that depend on the version."""
    random, width = np.random.default_rng(version), 128
    weights = {"table": random.standard_normal((20000, width), np.float32), "w": random.standard_normal((width, width), np.float32) / width**0.5}
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["h0"])]
    nodes += [helper.make_node("MatMul", [f"h{i}", "w"], [f"h{i + 1}"]) for i in range(4)]
    inputs = [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["batch", "tokens"])]
    outputs = [helper.make_tensor_value_info("h4", onnx.TensorProto.FLOAT, ["batch", "tokens", width])]
    graph = helper.make_graph(nodes, "model", inputs, outputs, [numpy_helper.from_array(x, name) for name, x in weights.items()])
    return bytes(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


def stage(folder: Path, version: int, data: bytes) -> Path:
    """Write a version where the servers do not look, and return its folder."""
    hidden = folder / f"repository/model/.{version}"
    hidden.mkdir(parents=True)
    (hidden / "model.onnx").write_bytes(data)
    return hidden


def publish(hidden: Path) -> None:
    hidden.rename(hidden.with_name(hidden.name[1:]))


class Deployment:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.staged = [stage(folder, 1, model_file(1)), stage(folder, 2, model_file(2)), stage(folder, 3, model_file(3)[:1000])]
        self.requests = {str(i + 1): load.token_requests(hidden / "model.onnx", [64] * CLIENTS) for i, hidden in enumerate(self.staged[:2])}
        self.ports = [load.free_port() for _ in CONFIGURED_PORTS]
        self.replicas: dict[int, subprocess.Popen[bytes]] = {}
        self.outcomes: Counter[str] = Counter()

    def start_replica(self, port: int) -> None:
        flags = ["--batch", "8", "--poll", "100ms"]
        self.replicas[port] = load.start(load.inlay_command(self.args.inlay, self.folder / "repository", port, *flags), port)

    def nginx_command(self) -> load.Command:
        text = CONFIGURATION.read_text()
        for configured, port in zip(CONFIGURED_PORTS, self.ports, strict=True):
            text = text.replace(f"127.0.0.1:{configured}", f"127.0.0.1:{port}")
        (self.folder / "nginx.conf").write_text(text)
        self.folder.chmod(0o755)  # nginx's workers drop their privileges.
        return [self.args.nginx, "-e", "stderr", "-p", self.folder, "-c", self.folder / "nginx.conf", "-g", "error_log stderr crit;"]

    def change(self) -> None:
        for hidden in self.staged[1:]:
            time.sleep(PAUSE_SECONDS)
            publish(hidden)
            time.sleep(PAUSE_SECONDS)
        for port in self.ports[1:] * self.args.restarts:
            if load.stop(self.replicas[port]) != 0:
                self.outcomes["unclean exits"] += 1
            self.start_replica(port)
            time.sleep(PAUSE_SECONDS)

    async def change_under_load(self) -> None:
        async with load.Client(self.ports[0]) as client:
            async def send(number: int) -> None:
                answer = await client.infer(self.requests["1"][number % CLIENTS])
                is_right = answer.version in self.requests and answer.equals(self.requests[answer.version][number % CLIENTS].expected)
                self.outcomes[f"version {answer.version}" if is_right else f"wrong, with the status {answer.status}"] += 1
            changing = asyncio.create_task(asyncio.to_thread(self.change))
            await load.in_turn(CLIENTS, lambda: not changing.done(), send)
            await changing

    def run(self) -> None:
        publish(self.staged[0])
        try:
            for port in self.ports[1:]:
                self.start_replica(port)
            with load.running(self.nginx_command(), self.ports[0]):
                asyncio.run(self.change_under_load())
        finally:
            for replica in self.replicas.values():
                load.stop(replica)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--nginx", default="/usr/sbin/nginx")
    parser.add_argument("--restarts", type=int, default=3, help="of each replica")
    with tempfile.TemporaryDirectory() as folder:
        deployment = Deployment(parser.parse_args(), Path(folder))
        deployment.run()
    print(dict(deployment.outcomes))
    if set(deployment.outcomes) != {"version 1", "version 2"}:
        sys.exit("every request should have had the right answer of version 1 or 2")


if __name__ == "__main__":
    main()
