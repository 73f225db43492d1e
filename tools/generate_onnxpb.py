"""Regenerate onnx/internal/onnxpb from the schema in the pinned onnx package. Needs protoc and Go."""

import re
import subprocess
import tempfile
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parent.parent
GO_PACKAGE = "github.com/inlay/inlay/onnx/onnx/internal/onnxpb"
SCHEMAS = ("onnx-ml.proto", "onnx-data.proto")


def rewrite(schema: str) -> str:
    """Drop the comments, and rename what would clash with another copy of the schema in one program."""
    schema = re.sub(r"//.*", "", schema)
    schema = schema.replace("package onnx;", f'package inlay.onnx;\noption go_package = "{GO_PACKAGE}";')
    return schema.replace('import "onnx/', 'import "inlay/')


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "inlay")
        folder.mkdir()
        for name in SCHEMAS:
            (folder / name).write_text(rewrite((Path(onnx.__file__).parent / name).read_text()))
        plugin = Path(scratch, "protoc-gen-go")
        subprocess.run(["go", "build", "-o", plugin, "google.golang.org/protobuf/cmd/protoc-gen-go"], cwd=ROOT, check=True)
        options = [f"--plugin={plugin}", f"--go_out={ROOT / 'onnx/internal/onnxpb'}", f"--go_opt=module={GO_PACKAGE}"]
        subprocess.run(["protoc", *options, *(f"inlay/{name}" for name in SCHEMAS)], cwd=scratch, check=True)


if __name__ == "__main__":
    main()
