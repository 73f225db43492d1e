"""Time inlay, ONNX Runtime and OpenVINO in turn on the same cases, and print inlay's time over the better peer's.

usage: tools/peers race.py [--inlay PATH] [--threads N] [--set K] [--at-most RATIO] [--worst RATIO] CASE...

Each engine runs in a fresh process, so that no one's spinning threads disturb another. Shared machines
flip between speeds, so each engine's fastest run counts. OpenVINO is given fixed shapes and held to
float32, and counts only where it runs the case and is right. "start" is opening, compiling and the
first run, over ONNX Runtime's. A case that inlay gets wrong is not timed, and one that lacks the set is left out.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cases
import conformance

Command = list[str | Path]
Times = dict[str, float]
Feed = dict[str, Any]

# An engine runs for this long in each round, and at least so often.
ROUND_MS, LEAST_RUNS, MOST_RUNS = 400, 6, 2000


def open_ort(model: Path, feed: Feed, threads: int) -> Callable[[], Any]:
    session = cases.reference_session(model, threads)
    return lambda: session.run(None, feed)


def open_openvino(model: Path, feed: Feed, threads: int) -> Callable[[], Any]:
    import openvino
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(value.shape) for name, value in feed.items()})
    compiled = core.compile_model(network, "CPU", {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)


PEERS = {"ort": open_ort, "openvino": open_openvino}


def bench_peer(peer: str, data: Path, threads: int, runs: int) -> Times:
    model, tolerances = data.with_name("model.onnx"), data.with_name("data.json")
    inputs, outputs = cases.signature(model)
    feed = dict(zip((i.name for i in inputs), cases.read_values(data, "input", inputs)))
    began = time.perf_counter()
    run = PEERS[peer](model, feed, threads)
    answer = run()[0]
    start = time.perf_counter() - began
    atol = json.loads(tolerances.read_text()).get("atol", 0) if tolerances.exists() else 0
    if wrong := cases.difference(answer, cases.read_values(data, "output", outputs)[0], 1e-2, max(atol, 1e-3), True):
        sys.exit(f"{peer}: {wrong}")
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return {"start_ms": 1e3 * start, "min_ms": 1e3 * min(times)}


def measure(command: Command, may_fail: bool = False) -> Times:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL if may_fail else None, check=not may_fail)
    return json.loads(done.stdout) if done.returncode == 0 else {"start_ms": math.inf, "min_ms": math.inf}


def peak_mib(command: Command) -> int:
    """Read from /proc, because a child's rusage starts from its parent's peak."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found[1]) // 1024
        time.sleep(0.01)
    return peak


def race(args: argparse.Namespace, data: Path) -> float:
    """Print a row of the table, and return its ratio."""
    case, threads = data.parent, f"--threads={args.threads}"
    peer: Command = [sys.executable, __file__, case, f"--set={args.set}", threads, "--peer"]
    runs = int(ROUND_MS / measure([*peer, "ort"])["min_ms"])
    repeat = f"--runs={min(max(runs, LEAST_RUNS), MOST_RUNS)}"
    inlay: Command = [args.inlay, "bench", case / "model.onnx", "--inputs", data, "--json", threads, repeat]
    rounds = [(measure(inlay), measure([*peer, "ort", repeat]), measure([*peer, "openvino", repeat], may_fail=True)) for _ in range(args.rounds)]
    ours, ort, openvino = (min(times["min_ms"] for times in engine) for engine in zip(*rounds))
    start = statistics.median(a["start_ms"] / b["start_ms"] for a, b, _ in rounds)
    ratio = ours / min(ort, openvino)
    print(f"{case.name:20}{ours:10.3f}{ort:10.3f}{openvino:10.3f}{ratio:8.2f}{start:8.2f}{peak_mib(inlay):11}", flush=True)
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--set", type=int, default=0, help="which test_data_set to feed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--at-most", type=float, default=math.inf, help="limit on the geometric mean")
    parser.add_argument("--worst", type=float, default=math.inf, help="limit on any one case")
    parser.add_argument("--peer", choices=PEERS, help="print that engine's figures for one case")
    parser.add_argument("--runs", type=int, default=LEAST_RUNS, help="how many runs --peer times")
    args = parser.parse_args()
    data_sets = [data for case in args.cases if (data := case / f"test_data_set_{args.set}").exists()]
    if not data_sets:
        parser.error(f"no case has a test_data_set_{args.set}")
    if args.peer:
        print(json.dumps(bench_peer(args.peer, data_sets[0], args.threads, args.runs)))
        return 0

    ratios = []
    print(f"{'case':20}{'inlay ms':>10}{'ORT':>10}{'OpenVINO':>10}{'ratio':>8}{'start':>8}{'inlay MiB':>11}")
    for data in data_sets:
        kind, detail = conformance.judge(argparse.Namespace(inlay=args.inlay, ort=False, target="host", models=True), data.parent)
        if kind != "passed":
            print(f"{data.parent.name}: {kind}: {detail}")
            return 1
        ratios.append(race(args, data))
    mean = statistics.geometric_mean(ratios)
    print(f"time over the better peer's at {args.threads} threads: geometric mean {mean:.2f}, worst {max(ratios):.2f}")
    return 0 if mean <= args.at_most and max(ratios) <= args.worst else 1


if __name__ == "__main__":
    sys.exit(main())
