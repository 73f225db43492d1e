"""Compare Inlay's log-mel features with those of transformers' WhisperFeatureExtractor, at every value of some windows.

usage: check_mel.py [--update]

With --update, write instead the sample of those values that `go test` checks.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import WhisperFeatureExtractor

PACKAGE = Path(__file__).parent.parent / "internal/mel"
# Settings, samples, and the frame at which the window starts. The last has enough values to need a temporary file.
CASES: list[tuple[dict[str, int], int, int]] = [
    ({}, 0, 0), ({}, 50001, 0), ({"feature_size": 128}, 480000, 0), ({}, 480170, 0), ({"feature_size": 128}, 1000003, 3333),
    ({"chunk_length": 1}, 32000, 100), ({"chunk_length": 1, "n_fft": 512, "hop_length": 128}, 48199, 300),
    ({"feature_size": 512, "hop_length": 32, "chunk_length": 1}, 300000, 8000),
]


def chirp(count: int) -> NDArray[np.float32]:
    i = np.arange(count)
    sweep = 30000 * (i + 1) / count * np.sin(i * i % 400009 * 2 * np.pi / 400009)
    return ((sweep.astype(np.int64) + i * i % 1009 % 7) / 32768).astype(np.float32)


def case(settings: dict[str, int], samples: int, start: int, kept: int | None) -> dict[str, Any]:
    extractor = WhisperFeatureExtractor(**settings)
    # Its NumPy form computes in float64, and so is the sharper reference.
    extractor._torch_extract_fbank_features = extractor._np_extract_fbank_features
    padding = "longest" if samples > extractor.n_samples else "max_length"
    features = extractor([chirp(samples)], sampling_rate=16000, truncation=False, padding=padding).input_features[0]
    width = extractor.nb_max_frames
    window = np.pad(features, [(0, 0), (0, width)])[:, start:start + width].ravel()
    stride = window.size // kept + 7 if kept else 1
    values = [round(float(value), 6) for value in window[::stride]]
    return {"config": json.dumps(settings), "samples": samples, "frames": features.shape[1], "start": start, "stride": stride, "window": values}


def write(path: Path, kept: int | None) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(case(*row, kept)) for row in CASES) + "\n]\n")


def main() -> int:
    if sys.argv[1:] == ["--update"]:
        write(PACKAGE / "testdata/cases.json", 80)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "cases.json")
        write(path, None)
        return subprocess.run(["go", "test", "-run", "Transformers", "-cases", path], cwd=PACKAGE).returncode


if __name__ == "__main__":
    sys.exit(main())
