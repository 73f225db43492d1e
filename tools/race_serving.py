"""Load `inlay serve` and KServe's Python server on ONNX Runtime in turn, and compare both with Inlay in process.

usage: python tools/race_serving.py [--inlay PATH] [--clients N] [--tokens N] [--seconds S] [--rounds N] [--at-least SHARE] MODEL.onnx

The model takes token ids, as minilm of make_models.py does. Each request is one row, with binary tensors both ways, and every answer is checked.
The clients share the machine with the server. Each row shows its best round. It needs the packages kserve, onnxruntime, onnx and aiohttp.
"""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import cases
import load

CORES = os.cpu_count() or 1
BATCH = 32
WARM_SECONDS = 2


def serve_in_kserve(model: Path, port: int, runs: int) -> None:
    """A predictor as KServe's guide has one, with its runs on threads, and no log line for each request."""
    from concurrent.futures import ThreadPoolExecutor

    import kserve
    from kserve.protocol.rest.server import RESTServer
    session, threads = cases.reference_session(model, max(CORES // runs, 1)), ThreadPoolExecutor(runs)

    class Predictor(kserve.Model):
        async def predict(self, request: kserve.InferRequest, headers: object = None, response_headers: object = None) -> kserve.InferResponse:
            feed = {tensor.name: tensor.as_numpy() for tensor in request.inputs}
            arrays = await asyncio.get_running_loop().run_in_executor(threads, session.run, None, feed)
            outputs = [kserve.InferOutput(o.name, list(x.shape), "FP32", x) for o, x in zip(session.get_outputs(), arrays, strict=True)]
            return kserve.InferResponse("0", self.name, outputs, use_binary_outputs=True)

    predictor, server = Predictor("model"), kserve.ModelServer(enable_grpc=False, enable_latency_logging=False)
    predictor.ready = True
    logging.disable(logging.INFO)
    server.register_model(predictor)
    # ModelServer.start would listen on every interface.
    rest = RESTServer("kserve.model_server:app", server.dataplane, server.model_repository_extension, port)
    rest.config.host = "127.0.0.1"
    rest.run()


def in_process(args: argparse.Namespace, rows: int, callers: int) -> float:
    """Rows a second by the median run of `inlay bench`, summed over processes that share the cores."""
    command = [args.inlay, "bench", args.model, "--json", "--shape", f"input_ids={rows}x{args.tokens}", "--threads", str(CORES // callers)]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(callers)]
    return sum(1000 * rows / float(json.loads(child.communicate()[0])["median_ms"]) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--at-least", type=float, help="fail if inlay serve has less than this share of the best throughput in process")
    parser.add_argument("--kserve", type=int, nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.kserve:
        sys.argv[1:] = []  # KServe reads them as it is imported.
        serve_in_kserve(args.model, *args.kserve)
        return

    requests, port = load.token_requests(args.model, [args.tokens] * args.clients), load.free_port()
    kserve: load.Command = [sys.executable, "-W", "ignore", __file__, args.model, "--kserve", str(port)]
    servers = {
        "inlay serve": load.inlay_command(args.inlay, args.model, port),
        f"inlay serve --batch {BATCH}": load.inlay_command(args.inlay, args.model, port, "--batch", str(BATCH)),
        "KServe, one run at a time": [*kserve, "1"],
        "KServe, a run on each core": [*kserve, str(CORES)],
    }
    direct: dict[tuple[int, int], float] = {}
    served: dict[str, tuple[float, list[float]]] = {}
    for _ in range(args.rounds):
        for way in ((1, 1), (8, 1), (BATCH, 1), (1, CORES), (8, CORES)):
            direct[way] = max(direct.get(way, 0), in_process(args, *way))
        for name, command in servers.items():
            with load.running(command, port):
                asyncio.run(load.measure(port, requests, args.clients, WARM_SECONDS))
                served[name] = max(served.get(name, (0, [])), asyncio.run(load.measure(port, requests, args.clients, args.seconds)))

    best = max(direct.values())
    print(f"{'':<36}{'rows/s':>8}{'share':>7}{'median ms':>11}{'99th ms':>9}")
    for (rows, callers), rate in direct.items():
        print(f"{f'in process, {callers} x batch {rows}':<36}{rate:8.1f}{rate / best:7.2f}")
    for name, (rate, latencies) in served.items():
        median, tail = 1000 * np.percentile(latencies, [50, 99])
        print(f"{name:<36}{rate:8.1f}{rate / best:7.2f}{median:11.0f}{tail:9.0f}")
    if args.at_least and served["inlay serve"][0] < args.at_least * best:
        sys.exit(f"inlay serve has less than {args.at_least} of the throughput in process")


if __name__ == "__main__":
    main()
