"""Time a step of `inlay train` and of PyTorch in turn, from the same weights and batches, and print both times and peak memories.

usage: tools/python tools/race_train.py [--inlay PATH] [--threads N] [--optimizer sgd|adamw] [--steps N] [--rounds N] [--at-most RATIO] FOLDER/NAME...

NAME is one of RACED in training_networks.py, such as resnet18 or minilm, and its folder is written if it is not there.
Each engine runs in a fresh process, and its fastest step counts, since shared machines flip between speeds.
PyTorch runs as it comes, and tuned: with the fused optimiser, and images and filters channels-last.
Its better time and its lesser memory count. "imports" is what it holds before it has a network.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Command = list[str | Path]

VARIANTS = ("default", "tuned")


# A child's peak memory starts from its parent's, so only children import PyTorch.
def prepare(case: Path) -> None:
    from training_networks import RACED
    if case.name not in RACED:
        sys.exit(f"there is no network {case.name}: the choices are {', '.join(RACED)}")
    network = RACED[case.name]
    data = network.rows(network.batch)
    case.mkdir(parents=True, exist_ok=True)
    network.export(network.build(), data, case / "train.onnx")
    np.savez(case / "train.npz", allow_pickle=False, **data)
    (case / "flags.json").write_text(json.dumps({optimizer: network.flags(optimizer) for optimizer in ("sgd", "adamw")}))


def train_in_torch(case: Path, args: argparse.Namespace) -> None:
    """Print what `inlay train --json` does."""
    import torch

    from training_networks import RACED
    torch.set_num_threads(args.threads)
    imports = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    network = RACED[case.name]
    module, data = network.build(), network.rows(network.batch)
    if args.child == "tuned":
        module = module.to(memory_format=torch.channels_last)
        data = {name: x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x for name, x in data.items()}
    for step in network.train(module, data, args.optimizer, args.steps, fused=args.child == "tuned" or None):
        print(json.dumps(step | {"imports_kb": imports}))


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
    if not (case / "flags.json").exists():
        run([sys.executable, __file__, case, "--child", "prepare"])
    shared: Command = ["--threads", str(args.threads), "--steps", str(args.steps)]
    flags = json.loads((case / "flags.json").read_text())[args.optimizer]
    commands = {"inlay": [args.inlay, "train", case / "train.onnx", "--data", case / "train.npz", "--out", folder / "trained.onnx", *flags, *shared]}
    commands |= {v: [sys.executable, __file__, case, *shared, "--optimizer", args.optimizer, "--child", v] for v in VARIANTS}
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(args.rounds):
        for name, command in commands.items():
            results[name].append(run(command))
    ms = {name: min(r.ms for r in runs) for name, runs in results.items()}
    megabytes = {name: min(r.megabytes for r in runs) for name, runs in results.items()}
    reference = results["default"][0].steps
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
    parser.add_argument("--optimizer", choices=["sgd", "adamw"], default="sgd")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--at-most", type=float, help="fail if inlay's time over PyTorch's is more")
    parser.add_argument("--child", choices=["prepare", *VARIANTS], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child == "prepare":
        prepare(args.cases[0])
        return
    if args.child:
        train_in_torch(args.cases[0], args)
        return
    with tempfile.TemporaryDirectory() as folder:
        worst = max(race(case, args, Path(folder)) for case in args.cases)
    if args.at_most and worst > args.at_most:
        sys.exit(f"the worst ratio is {worst:.2f}, over {args.at_most}")


if __name__ == "__main__":
    main()
