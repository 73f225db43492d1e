"""Export sentence-transformers models to ONNX, and compare `inlay embed` on them with the library.

usage: tools/sentences tools/check_embeddings.py [--inlay PATH] FOLDER [MODEL...]

A model is a name on the Hugging Face hub, or one of VARIANTS, which give all-MiniLM-L6-v2 other modules.
The default is all of those, and the four in MODELS. Each is kept in a folder under FOLDER.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling

from check_tokenizers import strings

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2",
          "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
TEXTS = ["", " ", "A dog runs on the beach.", "  padded \n", "[SEP] </s> <pad> [PAD]", "Привет, мир", "今天天气很好。", "مرحبا بالعالم",
         "All work and no play. " * 2000, "x" * 5000, *strings(60, 0, [])]
# The greatest difference allowed, as a share of a vector's largest element.
TOLERANCE = 1e-4
WIDTH = 384


def every_pooling(model: SentenceTransformer) -> SentenceTransformer:
    pooling = Pooling(WIDTH, Pooling.POOLING_MODES[::-1], include_prompt=False)
    return SentenceTransformer(modules=[model[0], pooling], prompts={"query": "Find this: "}, default_prompt_name="query")


def dense_layers(model: SentenceTransformer) -> SentenceTransformer:
    layers = [Dense(WIDTH, 200), Dense(200, 200, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
              Dense(200, 64, activation_function=torch.nn.SiLU(), use_residual=True)]
    return SentenceTransformer(modules=[model[0], Pooling(WIDTH, "cls"), *layers, Normalize()], truncate_dim=48)


VARIANTS: dict[str, Callable[[SentenceTransformer], SentenceTransformer]] = {
    "every_pooling": every_pooling, "dense_layers": dense_layers, "pooled_in_graph": dense_layers,
}


class Exported(torch.nn.Module):
    def __init__(self, model: SentenceTransformer, inputs: list[str], output: str) -> None:
        super().__init__()
        self.model, self.inputs, self.output = model, inputs, output

    def forward(self, *values: torch.Tensor) -> Any:
        return self.model(dict(zip(self.inputs, values)))[self.output]


def export(folder: Path, output: str) -> None:
    model = SentenceTransformer(str(folder), device="cpu")
    example = model.tokenizer(["A short one.", "And one that is longer than that."], padding=True, return_tensors="pt")
    axes = {name: {0: "batch", 1: "length"} for name in example}
    (folder / "onnx").mkdir(exist_ok=True)
    torch.onnx.export(Exported(model, list(example), output).eval(), tuple(example.values()), folder / "onnx/model.onnx",
                      input_names=list(example), output_names=[output], dynamic_axes=axes, dynamo=False)


def download(name: str) -> str:
    return str(snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "*model.safetensors"]))


def make(folder: Path, name: str) -> None:
    if name in VARIANTS:
        torch.manual_seed(0)
        VARIANTS[name](SentenceTransformer(download(MODELS[0]), device="cpu")).save(str(folder), create_model_card=False)
    else:
        shutil.copytree(download(name), folder, dirs_exist_ok=True)
    export(folder, "sentence_embedding" if name == "pooled_in_graph" else "token_embeddings")


def difference(inlay: str, folder: Path) -> float:
    lines = "".join(json.dumps(text) + "\n" for text in TEXTS)
    answer = subprocess.run([inlay, "embed", folder, "--json"], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    got = np.array([json.loads(line) for line in answer.stdout.splitlines()])
    want = SentenceTransformer(str(folder), device="cpu").encode(TEXTS, batch_size=1)
    if got.shape != want.shape:
        return float("inf")
    return float((np.abs(got - want).max(axis=1) / np.abs(want).max(axis=1)).max())


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=[*MODELS, *VARIANTS])
    arguments = parser.parse_args()
    failed = False
    for name in arguments.models:
        folder = arguments.folder / Path(name).name
        if not (folder / "onnx/model.onnx").exists():
            make(folder, name)
        worst = difference(arguments.inlay, folder)
        passed = worst <= TOLERANCE
        failed |= not passed
        print(f"{'ok' if passed else 'FAIL':4}  {worst:.1e}  {name}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
