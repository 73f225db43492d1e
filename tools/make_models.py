"""Export the benchmark models as ONNX test cases, with ONNX Runtime's outputs.

usage: make_models.py FOLDER [NAME...]

The architectures are the published ones at full size. The weights are seeded
random numbers, so nothing is downloaded; speed does not depend on them.
"""

import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from onnxruntime import quantization

import cases

warnings.filterwarnings("ignore")

Feed = dict[str, torch.Tensor]
Maker = Callable[[Path], None]


def export(case: Path, module: torch.nn.Module, feeds: list[Feed], outputs: list[str],
           axes: dict[str, dict[int, str]] | None = None, **options: Any) -> None:
    case.mkdir(parents=True, exist_ok=True)
    for vector in module.parameters():
        # Biases start as all zeros and norm scales as all ones, which would hide a runtime that drops them.
        if vector.ndim == 1 and vector.min() == vector.max():
            vector.data += 0.1 * torch.randn_like(vector)
    options = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes} | options
    torch.onnx.export(module.eval(), tuple(feeds[0].values()), str(case / "model.onnx"),
                      input_names=list(feeds[0]), output_names=outputs, **options)
    cases.record(case, *({name: value.numpy() for name, value in feed.items()} for feed in feeds))


def settle(module: torch.nn.Module, size: int) -> torch.nn.Module:
    """Give batch norms real statistics. Without them a deep random network ignores its input."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.3, 0.8)
            torch.nn.init.normal_(layer.bias, 0.2, 0.2)
    with torch.no_grad():
        module.train()(torch.randn(4, 3, size, size))
    return module


def vision(name: str) -> Maker:
    def make(case: Path) -> None:
        feeds = [{"image": torch.randn(n, 3, 224, 224)} for n in (1, 8)]
        export(case, settle(torchvision.models.get_model(name), 224), feeds, ["logits"],
               {"image": {0: "batch"}, "logits": {0: "batch"}})
    return make


class Encoder(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def tokens(batch: int, length: int, vocabulary: int) -> Feed:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length * 3 // 4:] = 0
    return {"input_ids": torch.randint(vocabulary, (batch, length)), "attention_mask": mask}


def bert(**sizes: int) -> Maker:
    def make(case: Path) -> None:
        config = transformers.BertConfig(attn_implementation="eager", **sizes)
        feeds = [tokens(*shape, config.vocab_size) for shape in ((1, 128), (8, 64), (1, 11))]
        axes = {name: {0: "batch", 1: "sequence"} for name in (*feeds[0], "hidden")}
        export(case, Encoder(transformers.BertModel(config)), feeds, ["hidden"], axes)
    return make


def minilm_int8(case: Path) -> None:
    source = case.with_name("minilm")
    make(source)
    case.mkdir(exist_ok=True)
    quantization.quantize_dynamic(source / "model.onnx", case / "model.onnx", reduce_range=True)
    cases.record(case, {name: value.numpy() for name, value in tokens(1, 128, 30522).items()})
    # A last-bit change in one activation flips a rounding and moves the output by about 0.4%.
    (case / "data.json").write_text('{"atol": 2e-2}')


class DecodeStep(torch.nn.Module):
    """A language model whose key/value cache goes in as past and comes out, grown, as present."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, position_ids: torch.Tensor,
                *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2])):
            cache.update(keys, values, layer)
        out = self.model(input_ids=input_ids, attention_mask=attention_mask, position_ids=position_ids,
                         past_key_values=cache, use_cache=True)
        return out.logits, *(t for layer in out.past_key_values.layers for t in (layer.keys, layer.values))


def decoder(case: Path, model: transformers.PreTrainedModel, layers: int, heads: int, width: int,
            steps: Iterable[tuple[int, int]]) -> None:
    slots = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    feeds = [{"input_ids": torch.randint(model.config.vocab_size, (1, new)),
              "attention_mask": torch.ones(1, past + new, dtype=torch.int64),
              "position_ids": torch.arange(past, past + new)[None],
              **{f"past_key_values.{slot}": torch.randn(1, heads, past, width) for slot in slots}}
             for past, new in steps]
    axes = {"input_ids": {1: "new"}, "position_ids": {1: "new"}, "attention_mask": {1: "total"}, "logits": {1: "new"}}
    axes |= {f"past_key_values.{slot}": {2: "past"} for slot in slots} | {f"present.{slot}": {2: "total"} for slot in slots}
    export(case, DecodeStep(model), feeds[-1:], ["logits", *(f"present.{slot}" for slot in slots)], axes)
    cases.record(case, *({name: value.numpy() for name, value in feed.items()} for feed in feeds))


def distilgpt2(case: Path) -> None:
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6, attn_implementation="eager"))
    decoder(case, model, layers=6, heads=12, width=64, steps=((64, 1), (0, 16), (5, 3)))


MODELS: dict[str, Maker] = {
    "resnet18": vision("resnet18"),
    "resnet50": vision("resnet50"),
    "mobilenet_v2": vision("mobilenet_v2"),
    "minilm": bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "minilm_int8": minilm_int8,
    "bert_base": bert(),
    "distilgpt2": distilgpt2,
}
# These are made only when they are named.
LARGE_MODELS: dict[str, Maker] = {
    "bert_large": bert(hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096),
}


def make(case: Path, models: dict[str, Maker] = MODELS) -> None:
    if not (case / "test_data_set_0").exists():
        torch.manual_seed(0)
        np.random.seed(0)
        models[case.name](case)


if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        make(Path(sys.argv[1], name), MODELS | LARGE_MODELS)
        print(name, flush=True)
