"""Compare Inlay's perplexity on a text with ONNX Runtime's, on the same decoder.

usage: check_perplexity.py FOLDER TEXT [--inlay PATH] [--tokens N]

FOLDER has model.onnx and tokenizer.json. One run takes all the positions, with an empty cache.
It fails if the two differ by more than 2%.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from scipy.special import log_softmax
from tokenizers import Tokenizer

TOLERANCE = 0.02
CACHE_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
Feed = dict[str, NDArray[np.generic]]


def first_step(session: onnxruntime.InferenceSession, folder: Path, ids: list[int]) -> Feed:
    known: Feed = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64), "position_ids": np.arange(len(ids))[None]}
    feed: Feed = {}
    for port in session.get_inputs():
        if port.name in known:
            feed[port.name] = known[port.name]
            continue
        _, heads, _, head_size = port.shape
        if isinstance(head_size, str):
            head_size = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]["head_size"]
        feed[port.name] = np.zeros((1, heads, 0, head_size), CACHE_TYPES[port.type])
    return feed


def inlay_logits(inlay: str, model: Path, feed: Feed) -> NDArray[np.floating]:
    with tempfile.TemporaryDirectory() as temporary:
        command = [inlay, "run", str(model), "--output", "logits", "--outputs", temporary]
        for name, value in feed.items():
            np.save(f"{temporary}/{name}.npy", value)
            command += ["--input", f"{name}={temporary}/{name}.npy"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.load(f"{temporary}/logits.npy")


def perplexity(logits: NDArray[np.floating], ids: list[int]) -> float:
    surprises = [-log_softmax(row.astype(np.float64))[following] for row, following in zip(logits[0], ids[1:])]
    return float(np.exp(np.mean(surprises)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--tokens", type=int, default=512)
    args = parser.parse_args()

    model = args.folder / "model.onnx"
    ids = Tokenizer.from_file(str(args.folder / "tokenizer.json")).encode(args.text.read_text("utf-8-sig")).ids[:args.tokens]
    if len(ids) < 2:
        sys.exit(f"{args.text} has {len(ids)} tokens, but perplexity needs at least 2")
    session = onnxruntime.InferenceSession(model)
    feed = first_step(session, args.folder, ids)
    theirs = perplexity(session.run(["logits"], feed)[0], ids)
    ours = perplexity(inlay_logits(args.inlay, model, feed), ids)
    print(f"{len(ids)} tokens: Inlay {ours:.3f}, ONNX Runtime {theirs:.3f}, {ours / theirs - 1:+.2%}")
    sys.exit(0 if abs(ours / theirs - 1) <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
