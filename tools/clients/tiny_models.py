"""A repository of models whose answers are known, for check_clients.py."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, decoders, models

ELEMENT_TYPES = {
    "BOOL": TensorProto.BOOL, "BYTES": TensorProto.STRING,
    "INT8": TensorProto.INT8, "INT16": TensorProto.INT16, "INT32": TensorProto.INT32, "INT64": TensorProto.INT64,
    "UINT8": TensorProto.UINT8, "UINT16": TensorProto.UINT16, "UINT32": TensorProto.UINT32, "UINT64": TensorProto.UINT64,
    "FP16": TensorProto.FLOAT16, "BF16": TensorProto.BFLOAT16, "FP32": TensorProto.FLOAT, "FP64": TensorProto.DOUBLE,
}

SPECIALS = ["<end>", "<system>", "<user>", "<assistant>"]
# The last two spell "é".
TOKENS = [*SPECIALS, " ", *string.ascii_lowercase, "<0xC3>", "<0xA9>"]
CHAT_TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}<assistant>"
ALPHABET = string.ascii_lowercase + "é"
CONTEXT = 100
TOKEN_VECTORS = np.random.default_rng(0).standard_normal((len(TOKENS), 6), np.float32)
SQUARES = np.arange(10, dtype=np.float32) ** 2

port = helper.make_tensor_value_info
node = helper.make_node


def model(nodes: list[onnx.NodeProto], inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto], **constants: np.ndarray) -> bytes:
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, [numpy_helper.from_array(array, name) for name, array in constants.items()])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def echo(element: int) -> bytes:
    """Take any shape. `same` would hide a fault that reading and writing share, so `derived` is computed from the values."""
    is_text = element == TensorProto.STRING
    derive = node("StringConcat", ["x", "x"], ["derived"]) if is_text else node("Cast", ["x"], ["derived"], to=TensorProto.DOUBLE)
    outputs = [port("same", element, None), port("derived", element if is_text else TensorProto.DOUBLE, None)]
    return model([node("Identity", ["x"], ["same"]), derive], [port("x", element, None)], outputs)


def arithmetic() -> bytes:
    a, b, total, difference = (port(name, TensorProto.INT64, ["rows", 2]) for name in ("a", "b", "sum", "difference"))
    return model([node("Add", ["a", "b"], ["sum"]), node("Sub", ["a", "b"], ["difference"])], [a, b], [total, difference])


def lookup(table: np.ndarray) -> bytes:
    """An index beyond the table fails only when it is run."""
    index, value = port("index", TensorProto.INT64, ["rows", 1]), port("value", TensorProto.FLOAT, ["rows", 1])
    return model([node("Gather", ["table", "index"], ["value"])], [index], [value], table=table)


def spinner() -> bytes:
    """Count to a number, which takes as long as a request likes."""
    turn, turns, before, after, count = (port(name, TensorProto.INT64, []) for name in ("turn", "turns", "before", "after", "count"))
    going, still = (port(name, TensorProto.BOOL, []) for name in ("going", "still"))
    steps = [node("Identity", ["going"], ["still"]), node("Add", ["before", "one"], ["after"])]
    body = helper.make_graph(steps, "body", [turn, going, before], [still, after])
    return model([node("Loop", ["turns", "", "zero"], ["count"], body=body)], [turns], [count], zero=np.array(0), one=np.array(1))


def classifier() -> bytes:
    """End as scikit-learn's do, in a sequence of maps."""
    scores = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    zip_map = node("ZipMap", ["x"], ["scores"], domain="ai.onnx.ml", classlabels_strings=["pear", "apple", "fig"])
    return model([zip_map], [port("x", TensorProto.FLOAT, ["rows", 3])], [helper.make_value_info("scores", helper.make_sequence_type_proto(scores))])


def tokenizer() -> str:
    made = Tokenizer(models.BPE({token: i for i, token in enumerate(TOKENS)}, [], byte_fallback=True))
    made.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    made.add_special_tokens(SPECIALS)
    return made.to_str()


def by_token(output: str, table: np.ndarray) -> bytes:
    ids = port("input_ids", TensorProto.INT64, ["batch", "count"])
    rows = port(output, TensorProto.FLOAT, ["batch", "count", table.shape[1]])
    return model([node("Gather", ["table", "input_ids"], [output])], [ids], [rows], table=table)


def speaker(after_alphabet: str, config: dict[str, int]) -> dict[str, Any]:
    """Favour ALPHABET, whatever was asked."""
    script = ["<assistant>", *TOKENS[TOKENS.index("a"):], after_alphabet]
    logits = np.zeros((len(TOKENS), len(TOKENS)), np.float32)
    for token, following in zip(script, script[1:]):
        logits[TOKENS.index(token), TOKENS.index(following)] = 2
    return {"model.onnx": by_token("logits", logits), "tokenizer.json": tokenizer(), "chat_template.jinja": CHAT_TEMPLATE,
            "config.json": config, "generation_config.json": {"eos_token_id": TOKENS.index("<end>")}}


def sentences() -> dict[str, Any]:
    """Give the mean of TOKEN_VECTORS over a text's tokens."""
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in (("Transformer", ""), ("Pooling", "pooling"))]
    return {"onnx/model.onnx": by_token("last_hidden_state", TOKEN_VECTORS), "tokenizer.json": tokenizer(), "modules.json": modules,
            "sentence_bert_config.json": {"max_seq_length": CONTEXT}, "pooling/config.json": {"pooling_mode_mean_tokens": True}}


def batched(delay_s: int) -> dict[str, Any]:
    """Hold requests until there are four rows, or the delay is over."""
    config = f"max_batch_size: 4 dynamic_batching {{ max_queue_delay_microseconds: {delay_s * 10**6} }}"
    return {"1/model.onnx": lookup(SQUARES), "config.pbtxt": config}


def write(folder: Path, files: dict[str, Any]) -> None:
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def write_repository(root: Path) -> None:
    write(root, {f"echo_{datatype}.onnx": echo(element) for datatype, element in ELEMENT_TYPES.items()})
    write(root, {"arithmetic.onnx": arithmetic(), "counted.onnx": lookup(SQUARES), "classifier.onnx": classifier(), "spinner.onnx": spinner()})
    write(root / "versioned", {"1/model.onnx": lookup(SQUARES), "2/model.onnx": lookup(-SQUARES), "3/model.onnx": b"not a model",
                               "config.pbtxt": "version_policy { all {} }"})
    write(root / "batched", batched(delay_s=3600))
    write(root / "slow", batched(delay_s=3))
    write(root / "alphabet", speaker("<end>", {"max_position_embeddings": CONTEXT}))
    write(root / "endless", speaker("a", {}))
    write(root / "sentences", sentences())
