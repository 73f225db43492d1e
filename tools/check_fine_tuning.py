"""Fine-tune timm/resnet18.a1_in1k on handwritten digits with `inlay train` and with PyTorch, and compare their accuracies.

usage: tools/python tools/check_fine_tuning.py [--inlay PATH] [--threads N] [--keep FOLDER]

Both start from the hub's weights with the same new head, and see the same batches. ONNX Runtime then runs the file that Inlay saved.
The data is the copy that scikit-learn ships of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch.nn import functional

import cases

warnings.filterwarnings("ignore")

SIZE = 32
BATCH = 32
EPOCHS = 3
RATE = 2e-3
WARM_UP = 10
# Rounding sends two runs apart, and each ends with a few errors of its own.
MOST_EXTRA_ERRORS = 3
TOLERANCE = 1e-3


def pictures(ink: np.ndarray) -> torch.Tensor:
    """Take 8x8 counts, from 0 to 16, to three channels from -1 to 1."""
    small = torch.tensor(ink / 8 - 1, dtype=torch.float32)[:, None]
    return functional.interpolate(small, size=SIZE, mode="bilinear").repeat(1, 3, 1, 1)


def train_in_torch(model: torch.nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    batches = list(zip(images.split(BATCH), labels.split(BATCH))) * EPOCHS
    optimizer = torch.optim.AdamW(model.train().parameters(), RATE)
    schedule = transformers.get_cosine_schedule_with_warmup(optimizer, WARM_UP, len(batches))
    for x, y in batches:
        optimizer.zero_grad()
        functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        schedule.step()
    model.eval()


def check(args: argparse.Namespace, folder: Path) -> None:
    digits = load_digits()
    seen, held, seen_labels, labels = train_test_split(digits.images, digits.target, test_size=0.2, stratify=digits.target, random_state=0)
    seen, held = pictures(seen), pictures(held)
    np.savez(folder / "train.npz", image=seen, labels=seen_labels)
    np.savez(folder / "test.npz", image=held, labels=labels)
    torch.manual_seed(0)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10).eval()
    torch.onnx.export(model, (held[:1],), str(folder / "model.onnx"), dynamo=False, opset_version=17, do_constant_folding=False,
                      input_names=["image"], output_names=["scores"], dynamic_axes={"image": {0: "batch"}})

    recipe = f"--batch {BATCH} --epochs {EPOCHS} --lr {RATE} --warmup {WARM_UP} --schedule cosine --batch-statistics --no-shuffle"
    command = f"train model.onnx --data train.npz --validation test.npz --out tuned.onnx --json --threads {args.threads} {recipe}"
    report = json.loads(subprocess.check_output([args.inlay, *command.split()], cwd=folder).splitlines()[-1])
    ours = round(report["validation_accuracy"] * len(labels))
    train_in_torch(model, seen, torch.tensor(seen_labels))
    theirs = int((model(held).argmax(1).numpy() == labels).sum())

    subprocess.run([args.inlay, "run", "tuned.onnx", "--input", "test.npz", "--outputs", "."], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    scores = np.load(folder / "scores.npy")
    [reference] = cases.reference_session(folder / "tuned.onnx", args.threads).run(None, {"image": held.numpy()})
    apart, alike = np.abs(scores - reference).max(), int((scores.argmax(1) == reference.argmax(1)).sum())
    saved = int((reference.argmax(1) == labels).sum())

    print(f"Trained on {len(seen)} digits. Of {len(held)} held out, Inlay gets {ours} right and PyTorch {theirs}.")
    print(f"From the saved file ONNX Runtime gets {saved} right. It agrees with Inlay on {alike}, and their scores are within {apart:.1e}.")
    if ours < theirs - MOST_EXTRA_ERRORS:
        sys.exit("Inlay's accuracy falls short")
    if saved != ours or alike != len(held) or apart > TOLERANCE:
        sys.exit("ONNX Runtime's answers differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, usage=argparse.SUPPRESS)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="leave the models and the data in this folder")
    args = parser.parse_args()
    args.inlay = Path(shutil.which(args.inlay) or parser.error(f"there is no program {args.inlay}")).resolve()
    torch.set_num_threads(args.threads)
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        check(args, folder)


if __name__ == "__main__":
    main()
