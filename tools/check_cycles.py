"""Compare the device model's cycles for whole networks with published ones, as docs/device.md lists them.

usage: check_cycles.py INLAY FOLDER

FOLDER is what `make_models.py FOLDER resnet50 bert_base bert_large` wrote. The exit status is 1
if a network at a batch of 4 or more is over 15% off.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

TOLERANCE = 0.15
LEAST_CHECKED_BATCH = 4


class Case(NamedTuple):
    model: str
    batch: int
    memory_proportion: float
    published_cycles: float
    fitted: bool


CASES = [
    Case("resnet50", 1, 0.6, 481e3, fitted=False),
    Case("resnet50", 4, 0.6, 850e3, fitted=True),
    Case("resnet50", 32, 0.6, 3.54e6, fitted=True),
    Case("resnet50", 80, 0.6, 7.72e6, fitted=True),
    Case("bert_base", 16, 0.4, 4.98e6, fitted=True),
    Case("bert_base", 128, 0.4, 33.9e6, fitted=False),
    Case("bert_large", 18, 0.15, 18.3e6, fitted=False),
]


def profile(inlay: str, folder: Path, case: Case) -> Any:
    shapes = [f"input_ids={case.batch}x128", f"attention_mask={case.batch}x128"]
    if case.model == "resnet50":
        shapes = [f"image={case.batch}x3x224x224"]
    command = [inlay, "profile", str(folder / case.model / "model.onnx"), "--json", "--target=ipu2", "--float16", "--partials=float16"]
    command += [f"--memory-proportion={case.memory_proportion}", *(f"--shape={shape}" for shape in shapes)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main(inlay: str, folder: Path) -> int:
    missed = False
    print("| Model | Batch | Memory proportion | Cycles | Published | Ratio | Fits | Fitted to |")
    for case in CASES:
        found = profile(inlay, folder, case)
        ratio = found["cycles"] / case.published_cycles
        missed |= case.batch >= LEAST_CHECKED_BATCH and abs(ratio - 1) > TOLERANCE
        answers = " | ".join("yes" if answer else "no" for answer in (found["fits"], case.fitted))
        figures = f"{found['cycles']:,} | {case.published_cycles:,.0f} | {ratio:.2f}"
        print(f"| {case.model} | {case.batch} | {case.memory_proportion} | {figures} | {answers} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
