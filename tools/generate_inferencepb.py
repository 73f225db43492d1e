"""Regenerate serve/internal/inferencepb from its schema. Needs Go, and the package grpcio-tools for its protoc."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

with tempfile.TemporaryDirectory() as scratch:
    plugin = Path(scratch, "protoc-gen-go")
    subprocess.run(["go", "build", "-o", plugin, "google.golang.org/protobuf/cmd/protoc-gen-go"], cwd=ROOT, check=True)
    options = [f"--plugin={plugin}", "--go_out=.", "--go_opt=paths=source_relative", "--proto_path=."]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, "serve/internal/inferencepb/inference.proto"], cwd=ROOT, check=True)
