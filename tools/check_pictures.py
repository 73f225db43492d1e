"""Compare how `inlay run` reads pictures and sound with Pillow, transformers and ONNX Runtime.

usage: check_pictures.py [--inlay PATH] FOLDER [CHECK...]
       check_pictures.py --update

The checks are decoding, configs, sound and labels, and the default is all. Files and the exported model are kept in FOLDER.
With --update, write instead the sample of transformers' values that `go test ./picture` checks.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import sklearn.datasets
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps

CLASSIFIER = "microsoft/resnet-50"
PICTURE_MODELS = [CLASSIFIER, "google/vit-base-patch16-224", "facebook/dinov2-small", "facebook/detr-resnet-50"]
SOUND_MODELS = ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"]
CLASSES = ["ViT", "Beit", "Siglip", "DeiT", "Blip", "CLIP", "Bit", "MobileNetV1", "MobileNetV2", "MobileViT", "ConvNext", "Segformer",
           "Detr", "ConditionalDetr", "DeformableDetr", "RTDetr"]
# A class, its settings, and a picture's width and height.
CASES: list[tuple[str, dict[str, Any], int, int]] = [
    *((name, {}, 61, 47) for name in CLASSES),
    *(("ViT", {"size": [30, 17], "resample": resample}, 51, 20) for resample in range(6)),
    ("ViT", {"size": 5, "do_rescale": False, "image_mean": 100, "image_std": [50, 60, 70]}, 7, 801),
    ("ViT", {"do_resize": False, "do_normalize": False, "rescale_factor": 0.5, "do_center_crop": True, "crop_size": [10, 4]}, 9, 7),
    ("ViT", {"size": {"max_height": 20, "max_width": 30}, "crop_size": None, "do_normalize": None}, 47, 61),
    ("CLIP", {"size": 16, "crop_size": 13}, 30, 47),
    ("ConvNext", {"size": 32, "crop_pct": 0.9}, 47, 61),
    ("Detr", {"size": 20, "max_size": 33}, 31, 97),
    ("Detr", {"size": {"shortest_edge": 20, "longest_edge": 33}}, 97, 31),
]
# What undoes each of EXIF's orientations.
STORED = {2: Image.Transpose.FLIP_LEFT_RIGHT, 3: Image.Transpose.ROTATE_180, 4: Image.Transpose.FLIP_TOP_BOTTOM, 5: Image.Transpose.TRANSPOSE,
          6: Image.Transpose.ROTATE_90, 7: Image.Transpose.TRANSVERSE, 8: Image.Transpose.ROTATE_270}
# Decoders of lossy formats may round otherwise, by so many levels of 255.
LOSSY_LEVELS = 4
# That is far less than one level, so it allows only for the rounding of floats.
TOLERANCE = 1e-4

# A check gives the name of each comparison, the difference, and the most that is allowed.
Results = Iterator[tuple[str, float, float]]


def photographs() -> list[Image.Image]:
    return [Image.fromarray(pixels) for pixels in sklearn.datasets.load_sample_images().images]


def pattern(width: int, height: int) -> Image.Image:
    return Image.fromarray((np.arange(3 * width * height) ** 2 % 251).astype(np.uint8).reshape(height, width, 3))


def save_turned(picture: Image.Image, orientation: int, path: Path) -> None:
    exif = Image.Exif()
    exif[274] = orientation
    (picture.transpose(STORED[orientation]) if orientation in STORED else picture).save(path, exif=exif)


def upright(path: Path) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(path))


def identity(folder: Path, declared: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    text = f'<ir_version: 10, opset_import: ["": 18]> g ({declared} x) => ({declared} y) {{ y = Identity(x) }}'
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


def run(inlay: str, *arguments: str | Path) -> str:
    result = subprocess.run([inlay, "run", *arguments], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def output(inlay: str, model: Path, file: Path, *flags: str) -> NDArray[Any]:
    with tempfile.TemporaryDirectory() as outputs:
        run(inlay, model, "--input", file, "--outputs", outputs, *flags)
        return np.load(next(Path(outputs).iterdir()))


def difference(got: NDArray[Any], want: Any) -> float:
    want = np.asarray(want, np.float64)
    return float(np.abs(got - want).max()) if got.shape == want.shape else np.inf


def prepared(folder: Path, picture: Image.Image) -> NDArray[Any]:
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return np.asarray(processor(picture, return_tensors="np").pixel_values)


def write_config(folder: Path, name: str, settings: dict[str, Any]) -> str:
    config = json.dumps({"image_processor_type": f"{name}ImageProcessor", **settings})
    (folder / "preprocessor_config.json").write_text(config)
    return config


def copy_configs(name: str, folder: Path) -> None:
    for file in ("preprocessor_config.json", "config.json"):
        shutil.copyfile(hf_hub_download(name, file), folder / file)


def decoding(inlay: str, folder: Path) -> Results:
    model, photograph = identity(folder, "uint8[h,w,3]"), photographs()[0]
    for suffix in ("jpg", "webp", "png", "tiff"):
        worst = 0.0
        for orientation in range(1, 9):
            file = folder / f"{orientation}.{suffix}"
            save_turned(photograph, orientation, file)
            worst = max(worst, difference(output(inlay, model, file), upright(file)))
        yield f"{suffix} in eight orientations", worst, LOSSY_LEVELS if suffix in ("jpg", "webp") else 0
    translucent = photograph.copy()
    translucent.putalpha(pattern(*photograph.size).convert("L"))
    translucent.save(folder / "translucent.png")
    for mode, declared, file in (("L", "uint8[h,w]", folder / "1.png"), ("RGBA", "uint8[h,w,4]", folder / "translucent.png")):
        got = output(inlay, identity(folder, declared), file, "--resize", "200x500", "--filter", "bicubic")
        yield f"resized as {mode}", difference(got, upright(file).convert(mode).resize((200, 500))), 0


def configs(inlay: str, folder: Path) -> Results:
    model, file = identity(folder, "float[n,c,h,w]"), folder / "picture.png"
    temple, flower = photographs()
    for name in PICTURE_MODELS:
        copy_configs(name, folder)
        worst = 0.0
        for picture in (temple, flower.crop((100, 0, 401, 427)), temple.crop((0, 100, 640, 203))):
            picture.save(file)
            worst = max(worst, difference(output(inlay, model, file), prepared(folder, picture)))
        yield name, worst, TOLERANCE
    (folder / "config.json").unlink()
    for name, settings, width, height in CASES:
        config = write_config(folder, name, settings)
        pattern(width, height).save(file)
        yield config, difference(output(inlay, model, file), prepared(folder, pattern(width, height))), TOLERANCE


def sound(inlay: str, folder: Path) -> Results:
    times = np.arange(40000)
    samples = (9000 * np.sin(times**2 / 40000) + 500 + times**2 % 101).astype("<i2")
    with wave.open(str(folder / "sweep.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    for name, declared in zip(SOUND_MODELS, ("float[n,t]", "float[n,b,t]")):
        copy_configs(name, folder)
        extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
        want = extractor(samples / 32768, sampling_rate=16000, return_tensors="np")[extractor.model_input_names[0]]
        yield name, difference(output(inlay, identity(folder, declared), folder / "sweep.wav"), want), TOLERANCE


def export_classifier(folder: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(CLASSIFIER, return_dict=False)
    copy_configs(CLASSIFIER, folder)
    (folder / "labels.txt").write_text("".join(f"{model.config.id2label[i]}\n" for i in range(model.config.num_labels)))
    axes = {"pixel_values": dict(enumerate(("batch", "channels", "height", "width")))}
    torch.onnx.export(model.eval(), (torch.zeros(1, 3, 224, 224),), str(folder / "model.onnx"), dynamo=False,
                      input_names=["pixel_values"], output_names=["logits"], dynamic_axes=axes)


def labels(inlay: str, folder: Path) -> Results:
    model, album = folder / "model.onnx", folder / "album"
    if not model.exists():
        export_classifier(folder)
    album.mkdir(exist_ok=True)
    names, session = (folder / "labels.txt").read_text().splitlines(), ort.InferenceSession(model)

    def label(picture: Image.Image) -> str:
        return names[session.run(None, {"pixel_values": prepared(folder, picture)})[0].argmax()]

    want, unturned = {}, {}
    for number, photograph in enumerate(photographs()):
        for orientation in range(1, 9):
            file = album / f"{number}_{orientation}.jpg"
            save_turned(photograph, orientation, file)
            want[file.name], unturned[file.name] = label(upright(file)), label(Image.open(file))
    print(f"labels: {sorted(set(want.values()))}; {len(want.items() - unturned.items())} of {len(want)} change if orientation is ignored")
    singly = {name: names[output(inlay, model, album / name).argmax()] for name in want}
    yield "wrong labels, a file at a time", len(want.items() - singly.items()), 0
    table = run(inlay, model, album, "--labels", folder / "labels.txt", "--format", "csv")
    together = {Path(row["file"]).name: row["label"] for row in csv.DictReader(table.splitlines())}
    yield "wrong labels, as a folder", len(want.items() - together.items()), 0


def update() -> None:
    lines = []
    for name, settings, width, height in CASES:
        with tempfile.TemporaryDirectory() as folder:
            config = write_config(Path(folder), name, settings)
            values = prepared(Path(folder), pattern(width, height))
        stride = values.size // 24 | 1
        picked = [round(float(value), 5) for value in values.ravel()[::stride]]
        lines.append(json.dumps({"config": config, "width": width, "height": height, "shape": values.shape, "stride": stride, "values": picked}))
    (Path(__file__).parent.parent / "picture/testdata/cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


CHECKS = {check.__name__: check for check in (decoding, configs, sound, labels)}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--update", action="store_true")
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("checks", nargs="*")
    arguments = parser.parse_args()
    if arguments.update:
        return update()
    if not arguments.folder or not CHECKS.keys() >= set(arguments.checks):
        parser.error("give a folder, and only checks that exist")
    failed = False
    for check in arguments.checks or CHECKS:
        (arguments.folder / check).mkdir(parents=True, exist_ok=True)
        for name, found, allowed in CHECKS[check](arguments.inlay, arguments.folder / check):
            print("ok  " if found <= allowed else "FAIL", f"{found:8.2g}", name, flush=True)
            failed |= not found <= allowed
    sys.exit(failed)


if __name__ == "__main__":
    main()
