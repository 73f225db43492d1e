"""Time a step of `inlay train` and of PyTorch in turn, from the same weights and batches, and print both times and peak memories.

usage: tools/python tools/race_train.py [--inlay PATH] [--threads N] [--optimizer sgd|adamw] [--steps N] [--rounds N] [--at-most RATIO] CASE...

A case is a folder that make_models.py wrote, and its name chooses the network. Each engine runs in a fresh process,
and its fastest step counts, since shared machines flip between speeds. PyTorch runs in each of the network's variants,
such as memory formats: its best time and its least memory count. "imports" is what it holds before it has a network.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray[Any, Any]]
Command = list[str | Path]

BATCH = 16
RATES = {"sgd": 1e-4, "adamw": 1e-5}
MOMENTUM = 0.9


@dataclass
class Network:
    # The model's inputs, in order, and the labels, for so many rows.
    data: Callable[[np.random.Generator, int], Arrays]
    # A module with the weights of a model file, in one of the variants.
    module: Callable[[Path, str], Any]
    variants: tuple[str, ...] = ("contiguous",)
    # The file to train, given the case and a folder in which to write one.
    model: Callable[[Path, Path], Path] = lambda case, _: case / "model.onnx"


def images(random: np.random.Generator, rows: int) -> Arrays:
    return {"image": random.standard_normal((rows, 3, 224, 224), np.float32), "labels": random.integers(1000, size=rows)}


def vision(name: str) -> Network:
    def module(model: Path, variant: str) -> Any:
        import onnx
        import torch
        import torchvision
        network = torchvision.models.get_model(name).eval()
        # The export has folded each batch norm into the convolution before it.
        for parent in list(network.modules()):
            for child, layer in parent.named_children():
                if isinstance(layer, torch.nn.BatchNorm2d):
                    setattr(parent, child, torch.nn.Identity())
        graph = onnx.load(model).graph
        stored = {t.name: t for t in graph.initializer}
        layers = [m for m in network.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
        for layer, node in zip(layers, [n for n in graph.node if n.op_type in ("Conv", "Gemm")], strict=True):
            layer.weight, layer.bias = (torch.nn.Parameter(torch.tensor(onnx.numpy_helper.to_array(stored[x]))) for x in node.input[1:])
        return network.to(memory_format=torch.channels_last) if variant == "channels_last" else network
    return Network(images, module, ("contiguous", "channels_last"))


NETWORKS = {name: vision(name) for name in ("resnet18", "resnet50", "mobilenet_v2")}


def train_in_torch(network: Network, args: argparse.Namespace) -> None:
    """Print what `inlay train --json` does."""
    import resource

    import torch
    torch.set_num_threads(args.threads)
    imports = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    variant, model, data = args.torch
    module = network.module(Path(model), variant)
    inputs = {name: torch.from_numpy(value) for name, value in np.load(data).items()}
    labels = inputs.pop("labels")
    if variant == "channels_last":
        inputs = {name: x.contiguous(memory_format=torch.channels_last) for name, x in inputs.items()}
    rate = RATES[args.optimizer]
    optimizer = torch.optim.SGD(module.parameters(), rate, MOMENTUM) if args.optimizer == "sgd" else torch.optim.AdamW(module.parameters(), rate)
    for _ in range(args.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(module(*inputs.values()), labels)
        loss.backward()
        optimizer.step()
        print(json.dumps({"loss": loss.item(), "ms": 1000 * (time.perf_counter() - start), "imports_kb": imports}))


@dataclass
class Result:
    steps: list[dict[str, float]]
    megabytes: float

    @property
    def ms(self) -> float:
        return min(step["ms"] for step in self.steps)


def run(command: Command) -> Result:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        lines = [json.loads(line) for line in child.stdout]
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Result([line for line in lines if "ms" in line], usage.ru_maxrss / 1024)


def race(case: Path, args: argparse.Namespace, folder: Path) -> float:
    """Print a case's figures, and return the ratio of the times."""
    network, data = NETWORKS[case.name], folder / "data.npz"
    model = network.model(case, folder)
    np.savez(data, allow_pickle=False, **network.data(np.random.default_rng(0), BATCH))
    shared: Command = ["--threads", str(args.threads), "--optimizer", args.optimizer, "--steps", str(args.steps)]
    inlay: Command = [args.inlay, "train", model, "--data", data, "--out", folder / "trained.onnx", "--batch", str(BATCH), "--no-shuffle", "--json",
                      "--lr", str(RATES[args.optimizer]), *(["--momentum", str(MOMENTUM)] if args.optimizer == "sgd" else []), *shared]
    commands = {"inlay": inlay} | {v: [sys.executable, __file__, case, *shared, "--torch", v, model, data] for v in network.variants}
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, command in commands.items():
            results[name].append(run(command))
    ms = {name: min(r.ms for r in runs) for name, runs in results.items()}
    megabytes = {name: min(r.megabytes for r in runs) for name, runs in results.items()}
    reference = results[network.variants[0]][0].steps
    print(f"{case.name}, {args.optimizer}: PyTorch's imports take {reference[0]['imports_kb'] / 1024:.0f} MB")
    for name, runs in results.items():
        apart = max(abs(ours["loss"] - theirs["loss"]) for ours, theirs in zip(runs[0].steps, reference, strict=True))
        print(f"  {name:<14}{ms[name]:8.1f} ms{megabytes[name]:7.0f} MB   losses within {apart:.1e}")
    ratio = ms.pop("inlay") / min(ms.values())
    print(f"  {'ratio':<14}{ratio:8.2f}   {megabytes.pop('inlay') / min(megabytes.values()):7.2f}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--optimizer", choices=list(RATES), default="sgd")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--at-most", type=float, help="fail if inlay's time over PyTorch's is more")
    parser.add_argument("--torch", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := [case.name for case in args.cases if case.name not in NETWORKS]:
        parser.error(f"there is no network {unknown[0]}: the choices are {', '.join(NETWORKS)}")
    if args.torch:
        train_in_torch(NETWORKS[args.cases[0].name], args)
        return
    with tempfile.TemporaryDirectory() as folder:
        worst = max(race(case, args, Path(folder)) for case in args.cases)
    if args.at_most and worst > args.at_most:
        sys.exit(f"the worst ratio is {worst:.2f}, over {args.at_most}")


if __name__ == "__main__":
    main()
