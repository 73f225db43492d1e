"""Train networks with `inlay train` and with PyTorch, from the same weights and batches, and compare the loss of every step.

usage: tools/python tools/check_training.py [--inlay PATH] [--exporter script|dynamo] [--threads N] [--keep FOLDER] [NAME...]

Each of training_networks.py's is exported by both of PyTorch's exporters, and trained for 20 steps by SGD with momentum and by AdamW.
The steps go five times through four batches, so that the loss falls, and a row shows by how much.
Training can amplify rounding, so where the losses differ, the row also says how far PyTorch is from itself in float64.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from training_networks import CHECKED, Batch, Network

STEPS = 20
BATCHES = 4
TOLERANCE = 1e-3
# A loss that falls by less would agree whatever the gradients.
LEAST_FALL = 50 * TOLERANCE
EXPORTERS = ["script", "dynamo"]


def torch_losses(network: Network, module: torch.nn.Module, data: Batch, optimizer: str, dtype: torch.dtype) -> list[float]:
    data = {name: x.to(dtype) if x.is_floating_point() else x for name, x in data.items()}
    return [step["loss"] for step in network.train(copy.deepcopy(module).to(dtype), data, optimizer, STEPS)]


def distance(a: list[float], b: list[float]) -> float:
    return float(np.abs(np.subtract(a, b)).max())


def check(name: str, args: argparse.Namespace, folder: Path) -> bool:
    network = CHECKED[name]
    module, data = network.build(), network.rows(BATCHES * network.batch)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "data.npz", allow_pickle=False, **data)
    exporters = ["published"] if network.writer else args.exporter or EXPORTERS
    for exporter in exporters:
        network.export(module, data, folder / f"{exporter}.onnx", exporter)
    passed = True
    for optimizer in ("sgd", "adamw"):
        theirs = torch_losses(network, module, data, optimizer, torch.float32)
        first, last = np.mean(theirs[:BATCHES]), np.mean(theirs[-BATCHES:])
        row, worst = f"{name:<26}{optimizer:<6} loss {first:.3f} to {last:.3f}", 0.0
        for exporter in exporters:
            command = [args.inlay, "train", folder / f"{exporter}.onnx", "--data", folder / "data.npz", "--out", folder / "trained.onnx",
                       "--steps", str(STEPS), "--threads", str(args.threads), *network.flags(optimizer)]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                row, passed = f"{row}   {exporter} FAILED: {result.stderr.strip()}", False
                continue
            apart = distance([json.loads(line)["loss"] for line in result.stdout.splitlines()], theirs)
            row, worst = f"{row}   {exporter} {apart:.1e}", max(worst, apart)
        if worst > TOLERANCE:
            itself = distance(torch_losses(network, module, data, optimizer, torch.float64), theirs)
            row, passed = f"{row}   DIFFERS, and PyTorch in float64 by {itself:.1e}", False
        if not first - last >= LEAST_FALL:
            row, passed = f"{row}   THE LOSS HARDLY FALLS", False
        print(row, flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKED))
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--exporter", action="append", choices=EXPORTERS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="leave the models and the data in this folder")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CHECKED]:
        parser.error(f"there is no network {unknown[0]}: the choices are {', '.join(CHECKED)}")
    torch.set_num_threads(args.threads)
    with tempfile.TemporaryDirectory() as folder:
        failed = [name for name in args.names or CHECKED if not check(name, args, (args.keep or Path(folder)) / name)]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
