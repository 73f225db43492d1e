"""Export the kinds of model that people deploy (quantised, half-precision, trees and others), with ONNX Runtime's outputs.

usage: tools/peers make_deployed_models.py FOLDER [NAME...]

Only minilm_half is trained, and is downloaded. The others have seeded weights.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxmltools
import torch
import torchvision
import transformers
import xgboost
from huggingface_hub import hf_hub_download
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxruntime import quantization
from onnxruntime.transformers.onnx_model import OnnxModel

import cases
import make_models as mm

QDQ, OPERATORS = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator


def loose(case: Path, atol: float) -> None:
    (case / "data.json").write_text(f'{{"atol": {atol}}}')


def image() -> dict[str, np.ndarray]:
    return {"image": np.random.randn(1, 3, 224, 224).astype(np.float32)}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.left = iter([image() for _ in range(4)])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.left, None)


def static_int8(name: str, form: quantization.QuantFormat,
                activations: quantization.QuantType = quantization.QuantType.QUInt8) -> mm.Maker:
    def make(case: Path) -> None:
        with tempfile.TemporaryDirectory() as tmp:
            mm.vision(name)(Path(tmp))
            case.mkdir(parents=True, exist_ok=True)
            quantization.quantize_static(Path(tmp, "model.onnx"), case / "model.onnx", Calibration(), quant_format=form,
                                         per_channel=True, reduce_range=True, activation_type=activations)
        cases.record(case, image())
        loose(case, 0.25)  # One flipped rounding grows through a random network, so exactness is for the Opx tests to show.
    return make


def minilm_half(case: Path) -> None:
    """On one short query, and on a batch."""
    model = OnnxModel(onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")))
    model.convert_float_to_float16(keep_io_types=True, use_symbolic_shape_infer=False)
    case.mkdir(parents=True, exist_ok=True)
    model.save_model_to_file(str(case / "model.onnx"))
    feeds = [{k: v.numpy() for k, v in mm.tokens(batch, length, 30000).items()} for batch, length in ((1, 12), (32, 40))]
    cases.record(case, *(feed | {"token_type_ids": 0 * feed["input_ids"]} for feed in feeds))
    loose(case, 2e-2)


def xgboost_trees(case: Path) -> None:
    x = np.random.randn(20000, 40).astype(np.float32)
    y = np.sin(x[:, :20]).sum(1) * x[:, 20] + x[:, 21] ** 2
    model = xgboost.XGBRegressor(n_estimators=400, max_depth=7).fit(x, y)
    case.mkdir(parents=True, exist_ok=True)
    onnx.save(onnxmltools.convert_xgboost(model, initial_types=[("x", FloatTensorType([None, 40]))]), case / "model.onnx")
    cases.record(case, {"x": x[:5000]}, {"x": x[:1]})


def deberta(case: Path) -> None:
    config = transformers.DebertaV2Config(hidden_size=768, num_hidden_layers=2, num_attention_heads=12, intermediate_size=3072,
                                          vocab_size=30000, relative_attention=True, pos_att_type=["p2c", "c2p"], position_buckets=256)
    mm.export(case, mm.Encoder(transformers.DebertaV2Model(config)), [mm.tokens(1, 384, 30000)], ["out"])


def flan_t5(case: Path) -> None:
    config = transformers.T5Config(d_ff=1024, num_heads=6, num_layers=8, feed_forward_proj="gated-gelu")
    mm.export(case, mm.Encoder(transformers.T5EncoderModel(config)), [mm.tokens(1, 256, 30000)], ["out"])


class Recommender(torch.nn.Module):
    """Many small lookups, and a pick of single columns."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = torch.nn.ModuleList(torch.nn.Embedding(5000, 16) for _ in range(40))
        self.top = torch.nn.Sequential(torch.nn.Linear(300, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
        self.register_buffer("picked", torch.randperm(640)[:300])

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.top(torch.cat([lookup(ids[:, k]) for k, lookup in enumerate(self.tables)], 1)[:, self.picked])


def restyler(case: Path) -> None:
    nn = torch.nn

    def block(layer: torch.nn.Module, width: int) -> torch.nn.Module:
        return nn.Sequential(layer, nn.InstanceNorm2d(width, affine=True), nn.ReLU())
    model = nn.Sequential(block(nn.Conv2d(3, 24, 3, padding=1, padding_mode="reflect"), 24), block(nn.Conv2d(24, 48, 3, 2, 1), 48),
                          nn.Conv2d(48, 48, 3, padding=1), nn.GroupNorm(4, 48), nn.SiLU(),
                          block(nn.ConvTranspose2d(48, 24, 4, 2, 1), 24), nn.ConvTranspose2d(24, 3, 2, 2))
    mm.export(case, model, [{"image": torch.randn(1, 3, 256, 256)}], ["out"])


MODELS: dict[str, mm.Maker] = {
    "resnet50_qdq": static_int8("resnet50", QDQ),
    "mobilenet_v2_qdq": static_int8("mobilenet_v2", QDQ, quantization.QuantType.QInt8),
    "squeezenet_qlinear": static_int8("squeezenet1_1", OPERATORS),
    "minilm_half": minilm_half,
    "xgboost": xgboost_trees,
    "deberta": deberta,
    "flan_t5": flan_t5,
    "recommender": lambda case: mm.export(case, Recommender(), [{"ids": torch.randint(5000, (512, 40))}], ["score"]),
    "restyler": restyler,
    "r3d": lambda case: mm.export(case, torchvision.models.video.r3d_18(), [{"clip": torch.randn(1, 3, 8, 56, 56)}], ["out"]),
}

if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        mm.make(Path(sys.argv[1], name), MODELS)
        print(name, flush=True)
