"""Run ONNX test cases through the inlay command and compare the outputs here, outside the product.

usage: conformance.py [--inlay PATH | --ort] [--target NAME] [--models] [--errors] [--at-least N] [FOLDER...]

A FOLDER is one case or a folder of cases; the default is ONNX's own node tests.
Each failure is a line: "wrong" (exit 0 with a bad answer), "crash" or "refused".
Exits 0 when at least N cases pass (default: all) and none is wrong or crashes.
"""

import argparse
import collections
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx

import cases

ONNX_TESTS = Path(onnx.__file__).parent / "backend/test/data"
# Their expected outputs hold NumPy's random stream or one library's rounding, which the specification does not require.
UNSPECIFIED = {"test_bernoulli", "test_bernoulli_double", "test_bernoulli_seed", "test_training_dropout",
               "test_training_dropout_default", "test_training_dropout_default_mask", "test_training_dropout_mask",
               "test_image_decoder_decode_jpeg_bgr", "test_image_decoder_decode_jpeg_grayscale", "test_image_decoder_decode_jpeg_rgb",
               "test_image_decoder_decode_webp_rgb", "test_dft_inverse", "test_dft_inverse_opset19"}
# These divide by a fractional output length. The specification's formula, PyTorch and ONNX Runtime use the whole one.
DISPUTED = {"test_resize_downsample_scales_linear_align_corners", "test_resize_downsample_scales_cubic_align_corners"}


class Failure(Exception):
    """args are the kind of failure and its detail."""


def run_inlay(args: argparse.Namespace, model: Path, data: Path,
              inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> list[Any]:
    with tempfile.TemporaryDirectory() as out:
        command = [args.inlay, "run", model, "--inputs", data, "--outputs", out, "--format", "pb", "--target", args.target]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
        except subprocess.TimeoutExpired:
            raise Failure("crash", "no answer in 300 s") from None
        if done.returncode:
            crashed = done.returncode < 0 or "goroutine " in done.stderr
            raise Failure("crash" if crashed else "refused", done.stderr.strip().partition("\n")[0])
        try:
            return cases.read_values(Path(out), "output", outputs)
        except Exception as error:
            raise Failure("wrong", f"unreadable output: {error}") from None


def run_ort(args: argparse.Namespace, model: Path, data: Path,
            inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> list[Any]:
    feed = dict(zip((i.name for i in inputs), cases.read_values(data, "input", inputs)))
    try:
        return cases.reference_session(model, 1).run(None, feed)
    except Exception as error:
        raise Failure("refused", str(error).partition("\n")[0]) from None


def judge(args: argparse.Namespace, case: Path) -> tuple[str, str]:
    tolerance: dict[str, Any] = {"rtol": 1e-3, "atol": 1e-4, "scaled": True} if args.models else {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        stated = json.loads((case / "data.json").read_text())
        tolerance |= {key: stated[key] for key in ("rtol", "atol") if key in stated}
    inputs, outputs = cases.signature(case / "model.onnx")
    error = 0.0
    for data in sorted(case.glob("test_data_set_*")):
        try:
            got = (run_ort if args.ort else run_inlay)(args, case / "model.onnx", data, inputs, outputs)
        except Failure as failure:
            return failure.args
        for info, g, w in zip(outputs, got, cases.read_values(data, "output", outputs)):
            if why := cases.difference(g, w, **tolerance):
                return "wrong", f"{data.name} {info.name}: {why}"
            error = max(error, cases.largest_error(g, w))
    return "passed", f"largest error {error:.1e}"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[ONNX_TESTS / "node"])
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--ort", action="store_true", help="score ONNX Runtime instead")
    parser.add_argument("--target", default="host")
    parser.add_argument("--models", action="store_true", help="whole networks: allow 1e-4 of the largest value")
    parser.add_argument("--errors", action="store_true", help="give each passing case's largest error, as a fraction of the largest value")
    parser.add_argument("--at-least", type=int)
    args = parser.parse_args()

    found = [model.parent for folder in args.folders for model in sorted(folder.glob("**/model.onnx"))
             if (model.parent / "test_data_set_0").is_dir() and model.parent.name.removesuffix("_expanded") not in UNSPECIFIED | DISPUTED]
    count: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(2) as pool:
        for case, (kind, detail) in zip(found, pool.map(lambda case: judge(args, case), found)):
            count[kind] += 1
            if kind != "passed" or args.errors:
                print(f"{kind:8}{case.name}: {detail[:200]}", flush=True)
    print(f"{count['passed']} of {len(found)} pass; {count['wrong']} wrong, {count['crash']} crash, {count['refused']} refused")
    enough = count["passed"] >= (args.at_least or len(found)) > 0
    return 0 if enough and not count["wrong"] and not count["crash"] else 1


if __name__ == "__main__":
    sys.exit(main())
