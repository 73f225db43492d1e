"""Time inlay generate, onnxruntime-genai and llama.cpp in turn on one 4-bit decoder, in tokens a second.

usage: tools/token-peers race_tokens.py FOLDER [--inlay PATH] [--threads N] [--rounds N] [--tokens N] [--prompts N...]

FOLDER is what onnxruntime-genai's builder wrote for a model like Llama. For each length of prompt, each engine reads that
prompt and then decodes greedily, in a fresh process for each round. Its best round counts. Every engine first runs
one token, so that loading is left out. llama.cpp gets a Q4_0 file of the same sizes with seeded weights, and its default float16 cache.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from race import Command, peak_mib

Rates = dict[str, float]
PROMPT, DECODING = "prompt_tokens_per_s", "tokens_per_s"
# It is one token in every vocabulary that has been tried, and the count is checked.
WORD = " the"


def save_as_gguf(folder: Path, path: Path) -> None:
    import gguf
    config = json.loads((folder / "genai_config.json").read_text())["model"]
    decoder = config["decoder"]
    hidden, head = decoder["hidden_size"], decoder["head_size"]
    queries, keys = head * decoder["num_attention_heads"], head * decoder["num_key_value_heads"]
    graph = onnx.load(folder / decoder["filename"], load_external_data=False).graph
    down = next(node for node in graph.node if "down_proj" in node.name and node.op_type == "MatMulNBits")
    inner = onnx.helper.get_node_attr_value(down, "K")
    file = gguf.GGUFWriter(path, "llama")
    sizes = {"context_length": config["context_length"], "embedding_length": hidden, "feed_forward_length": inner, "vocab_size": config["vocab_size"],
             "block_count": decoder["num_hidden_layers"], "attention.head_count": decoder["num_attention_heads"], "attention.key_length": head,
             "attention.head_count_kv": decoder["num_key_value_heads"], "attention.value_length": head, "rope.dimension_count": head}
    for name, size in sizes.items():
        file.add_uint32(f"llama.{name}", size)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_tokenizer_model("none")
    random = np.random.default_rng(0)

    def add(name: str, *shape: int) -> None:
        if len(shape) == 1:
            file.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
        else:
            kind = gguf.GGMLQuantizationType.Q4_0
            file.add_tensor(f"{name}.weight", gguf.quantize(random.standard_normal(shape, np.float32) / 50, kind), raw_dtype=kind)

    add("token_embd", config["vocab_size"], hidden)
    add("output_norm", hidden)
    layer = {"attn_norm": [hidden], "attn_q": [queries, hidden], "attn_k": [keys, hidden], "attn_v": [keys, hidden], "attn_output": [hidden, queries],
             "ffn_norm": [hidden], "ffn_gate": [inner, hidden], "ffn_up": [inner, hidden], "ffn_down": [hidden, inner]}
    for number in range(decoder["num_hidden_layers"]):
        for name, shape in layer.items():
            add(f"blk.{number}.{name}", *shape)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def rates(read: Callable[[], Any], step: Callable[[], Any], prompt: int, tokens: int) -> Rates:
    began = time.perf_counter()
    read()
    prompted = time.perf_counter()
    for _ in range(tokens):
        step()
    return {PROMPT: prompt / (prompted - began), DECODING: tokens / (time.perf_counter() - prompted)}


def run_genai(folder: Path, threads: int, prompt: int, tokens: int) -> Rates:
    import onnxruntime_genai as genai
    config = genai.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)
    search = genai.GeneratorParams(model)
    search.set_search_options(do_sample=False, min_length=prompt + tokens + 2, max_length=prompt + tokens + 2)
    genai.Generator(model, search).append_tokens([100])
    generator = genai.Generator(model, search)

    def read() -> None:
        generator.append_tokens([100] * prompt)
        generator.generate_next_token()
    return rates(read, generator.generate_next_token, prompt, tokens)


def run_llama(file: Path, threads: int, prompt: int, tokens: int) -> Rates:
    from llama_cpp import Llama
    model = Llama(str(file), n_ctx=prompt + tokens + 1, n_threads=threads, n_threads_batch=threads, flash_attn=True, verbose=False)
    model.eval([100])
    model.reset()
    return rates(lambda: model.eval([100] * prompt), lambda: model.eval([100]), prompt, tokens)


PEERS = {"onnxruntime-genai": run_genai, "llama.cpp": run_llama}


def race(args: argparse.Namespace, gguf_file: Path, prompt: int) -> None:
    shared = [f"--threads={args.threads}", f"--tokens={args.tokens}", f"--prompts={prompt}"]
    commands: dict[str, Command] = {
        "inlay": [args.inlay, "generate", args.folder, "--raw", "--ignore-eos", "--json", shared[0], f"--max-tokens={args.tokens + 1}",
                  "--prompt", WORD * prompt],
        "onnxruntime-genai": [sys.executable, __file__, args.folder, "--peer=onnxruntime-genai", *shared],
        "llama.cpp": [sys.executable, __file__, gguf_file, "--peer=llama.cpp", *shared],
    }
    rounds = [{name: json.loads(subprocess.check_output(command)) for name, command in commands.items()} for _ in range(args.rounds)]
    if not 0 <= rounds[0]["inlay"]["prompt_tokens"] - prompt <= 1:
        sys.exit(f"{WORD!r} is not one token for this model")
    for title, rate in {"prompt": PROMPT, "decoding": DECODING}.items():
        ours, *theirs = (max(results[name][rate] for results in rounds) for name in commands)
        print(f"{title:10}{prompt:8}" + "".join(f"{x:11.0f}" for x in [ours, *theirs]) + f"{ours / max(theirs):8.2f}", flush=True)
    print(f"{'peak MiB':10}{prompt:8}{peak_mib(commands['inlay']):11}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=128, help="how many are decoded")
    parser.add_argument("--prompts", type=int, nargs="+", default=[128, 2048])
    parser.add_argument("--peer", choices=PEERS, help="print that engine's figures for the first prompt")
    args = parser.parse_args()
    if args.peer:
        print(json.dumps(PEERS[args.peer](args.folder, args.threads, args.prompts[0], args.tokens)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        gguf_file = Path(scratch, "model.gguf")
        save_as_gguf(args.folder, gguf_file)
        print(f"{'':10}{'tokens':>8}{'inlay':>11}{'genai':>11}{'llama.cpp':>11}{'ratio':>8}")
        for prompt in args.prompts:
            race(args, gguf_file, prompt)


if __name__ == "__main__":
    main()
