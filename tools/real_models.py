"""Download or export trained models as ONNX test cases, with ONNX Runtime's outputs.

usage: real_models.py FOLDER [NAME...]

Networks come from Hugging Face by name. A case that ends in _dynamo or _torchscript was written
by that exporter of PyTorch's; the others are published ONNX files or scikit-learn exports.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import PIL.Image
import scipy.signal
import sklearn.datasets
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

import cases
import classical_models
from make_models import DecodeStep, Encoder, Maker, make

Feed = dict[str, np.ndarray]
Axes = dict[str, dict[int, str]]

SENTENCES = ["A lighthouse keeper rows home across the bay.", "Tiles exchange data, and then they compute.", "Yes."]
# "The quick brown fox jumps over the lazy dog", and "Good morning", as eSpeak spells their sounds.
PHONEMES = ["ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.", "ɡˈʊd mˈɔːɹnɪŋ."]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def export(case: Path, module: torch.nn.Module, example: Feed, outputs: list[str], axes: Axes) -> None:
    """Write the model with the exporter that the case is named for. The axes listed may change size."""
    case.mkdir(parents=True, exist_ok=True)
    inputs = tuple(torch.from_numpy(value) for value in example.values())
    options: dict[str, Any] = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    if case.name.endswith("_dynamo"):
        shapes = torch.export.ShapesCollection()
        for name, value in zip(example, inputs):
            shapes[value] = dict.fromkeys(axes.get(name, {}), torch.export.Dim.DYNAMIC)
        options = {"dynamo": True, "dynamic_shapes": shapes.dynamic_shapes(module, inputs), "verbose": False}
    torch.onnx.export(module.eval(), inputs, str(case / "model.onnx"), input_names=list(example), output_names=outputs, **options)


def download(case: Path, repository: str, file: str) -> None:
    case.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hf_hub_download(repository, file), case / "model.onnx")


def photographs() -> list[PIL.Image.Image]:
    return [PIL.Image.fromarray(pixels) for pixels in sklearn.datasets.load_sample_images().images]


def sentence_feeds() -> list[Feed]:
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return [dict(tokenizer(batch, padding=True, return_tensors="np")) for batch in (SENTENCES, SENTENCES[:1], [" ".join(SENTENCES * 8)])]


def published_minilm(case: Path, file: str = "onnx/model.onnx") -> None:
    download(case, "Xenova/all-MiniLM-L6-v2", file)
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), case / "tokenizer.json")
    cases.record(case, *sentence_feeds())


def quantized_minilm(case: Path) -> None:
    """A last-bit change flips a rounding, which later layers magnify. So allow what ONNX Runtime differs from itself without its rewrites."""
    published_minilm(case, "onnx/model_quantized.onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain, usual = ort.InferenceSession(case / "model.onnx", options), cases.reference_session(case / "model.onnx")
    spread = max(cases.largest_error(plain.run(None, feed), usual.run(None, feed)) for feed in sentence_feeds())
    (case / "data.json").write_text(json.dumps({"atol": spread}))


def exported_minilm(case: Path) -> None:
    feeds = [{name: feed[name] for name in ("input_ids", "attention_mask")} for feed in sentence_feeds()]
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    export(case, Encoder(model), feeds[0], ["hidden"], {name: {0: "batch", 1: "sequence"} for name in feeds[0]})
    cases.record(case, *feeds)


def image_classifier(case: Path, model: torch.nn.Module, images: np.ndarray) -> None:
    export(case, model, {"image": images}, ["logits"], {"image": {0: "batch"}})
    cases.record(case, {"image": images}, {"image": images[:1]})


def resnet50(case: Path) -> None:
    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    image_classifier(case, model, np.stack([prepare(picture).numpy() for picture in photographs()]))
    classes = timm.data.ImageNetInfo()
    (case / "labels.txt").write_text("".join(f"{classes.index_to_description(i)}\n" for i in range(classes.num_classes())))
    photographs()[0].save(case / "temple.jpg")


class Picked(torch.nn.Module):
    """A transformers model of one input, with some of its outputs."""

    def __init__(self, model: torch.nn.Module, *outputs: str) -> None:
        super().__init__()
        self.model, self.outputs = model, outputs

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(x)
        return tuple(result[name] for name in self.outputs)


def vit(case: Path) -> None:
    name = "google/vit-base-patch16-224"
    images = transformers.AutoImageProcessor.from_pretrained(name)(photographs(), return_tensors="pt").pixel_values
    image_classifier(case, Picked(transformers.AutoModelForImageClassification.from_pretrained(name), "logits"), images.numpy())


def detr(case: Path) -> None:
    name, outputs = "facebook/detr-resnet-50", ["logits", "pred_boxes"]
    prepare = transformers.AutoImageProcessor.from_pretrained(name)
    feeds = [{"image": prepare(picture, size={"height": height, "width": width}, return_tensors="pt").pixel_values.numpy()}
             for picture, (height, width) in zip(photographs(), ((427, 640), (320, 450)))]
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    export(case, Picked(model, *outputs), feeds[0], outputs, {"image": {2: "height", 3: "width"}})
    cases.record(case, *feeds)
    prepare.save_pretrained(case)
    (case / "labels.txt").write_text("".join(f"{model.config.id2label[i]}\n" for i in range(model.config.num_labels)))


def distilgpt2(case: Path) -> None:
    """Each data set is one of 32 steps of greedy decoding, and takes the cache that the step before gave."""
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    config = model.config
    slots = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def blank(length: int) -> list[np.ndarray]:
        return [np.zeros((1, config.n_head, length, config.n_embd // config.n_head), np.float32) for _ in slots]

    def step(tokens: list[int], cache: list[np.ndarray]) -> Feed:
        past, total = cache[0].shape[2], cache[0].shape[2] + len(tokens)
        return {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, total), np.int64), "position_ids": np.arange(past, total)[None],
                **{f"past_key_values.{slot}": value for slot, value in zip(slots, cache)}}

    axes = {"input_ids": {1: "new"}, "position_ids": {1: "new"}, "attention_mask": {1: "total"}}
    axes |= {f"past_key_values.{slot}": {2: "past"} for slot in slots}
    export(case, DecodeStep(model), step([1, 2, 3], blank(5)), ["logits", *(f"present.{slot}" for slot in slots)], axes)

    session = cases.reference_session(case / "model.onnx")
    feeds = [step(transformers.AutoTokenizer.from_pretrained(name).encode("The three largest cities of France are"), blank(0))]
    while len(feeds) < 32:
        logits, *cache = session.run(None, feeds[-1])
        feeds.append(step([int(logits[0, -1].argmax())], cache))
    cases.record(case, *feeds)


def voice_feeds() -> list[Feed]:
    """With both noise scales at zero the voice's random numbers have no effect."""
    numbers = json.loads(Path(hf_hub_download("rhasspy/piper-voices", VOICE + ".json")).read_text())["phoneme_id_map"]
    spelt = [np.array([[n for sound in "_".join(f"^{phonemes}$") for n in numbers[sound]]]) for phonemes in PHONEMES]
    return [{"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array([0, 1, 0], np.float32)} for ids in spelt]


def piper(case: Path) -> None:
    download(case, "rhasspy/piper-voices", VOICE)
    cases.record(case, *voice_feeds())


def heard() -> tuple[Any, torch.Tensor]:
    """Whisper, and the features of the piper voice saying its first sentence."""
    voice = cases.reference_session(Path(hf_hub_download("rhasspy/piper-voices", VOICE)))
    speech = scipy.signal.resample_poly(voice.run(None, voice_feeds()[0])[0].ravel(), 16000, 22050)
    name = "openai/whisper-tiny"
    features = transformers.AutoFeatureExtractor.from_pretrained(name)(speech, sampling_rate=16000, return_tensors="pt")
    return transformers.WhisperForConditionalGeneration.from_pretrained(name), features.input_features


def whisper_encoder(case: Path) -> None:
    model, features = heard()
    feed = {"input_features": features.numpy()}
    export(case, Picked(model.model.encoder, "last_hidden_state"), feed, ["hidden"], {})
    cases.record(case, feed)


class Transcriber(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
        # Without a mask, transformers looks for packed sequences in a way that TorchScript cannot export.
        mask = torch.ones_like(input_ids)
        return self.model(decoder_input_ids=input_ids, decoder_attention_mask=mask, encoder_outputs=(hidden,), use_cache=False).logits


def whisper_decoder(case: Path) -> None:
    model, features = heard()
    hidden = model.model.encoder(features).last_hidden_state.detach().numpy()
    transcript = model.generate(features, language="en", return_dict_in_generate=True).sequences.numpy()
    feeds = [{"input_ids": ids.copy(), "hidden": hidden} for ids in (transcript, transcript[:, :4])]
    export(case, Transcriber(model), feeds[0], ["logits"], {"input_ids": {1: "length"}})
    cases.record(case, *feeds)


EXPORTED: dict[str, Maker] = {
    "minilm": exported_minilm, "resnet50": resnet50, "vit": vit, "detr": detr, "distilgpt2": distilgpt2,
    "whisper_encoder": whisper_encoder, "whisper_decoder": whisper_decoder,
}
MODELS: dict[str, Maker] = {
    "minilm": published_minilm,
    "minilm_quantized": quantized_minilm,
    "piper": piper,
    **{f"{name}_{exporter}": maker for name, maker in EXPORTED.items() for exporter in ("torchscript", "dynamo")},
    **classical_models.MODELS,
}

if __name__ == "__main__":
    for name in sys.argv[2:] or MODELS:
        make(Path(sys.argv[1], name), MODELS)
        print(name, flush=True)
