"""Export text generators, and compare the greedy tokens of `inlay generate` with those of transformers.

usage: check_generation.py FOLDER [--inlay PATH] [--tokens N] [--export-only] [MODEL...]

Exports go to FOLDER/MODEL, and are kept. The default is every model in MODELS. Those named tiny-* have seeded
weights, and those named *-genai come from onnxruntime-genai's builder, the rest from Optimum. Speech needs espeak-ng.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from scipy.signal import resample_poly
from tokenizers import Tokenizer

TOOLS = Path(__file__).parent
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODER, TEXT_TO_TEXT, SPEECH = "text-generation", "text2text-generation", "automatic-speech-recognition"
CLASSES = {DECODER: transformers.AutoModelForCausalLM, TEXT_TO_TEXT: transformers.AutoModelForSeq2SeqLM,
           SPEECH: transformers.AutoModelForSpeechSeq2Seq}

STORY = ("The lighthouse stood at the end of a long road. Every evening the keeper climbed the stairs, cleaned the glass and lit the lamp. "
         "Ships passed far out at sea, and none of them ever stopped. One winter a storm broke the window, and the rain put out the flame. "
         "The keeper carried a small lantern to the top, and held it there until morning. A week later a letter came from a captain. "
         "It said that forty people had come home safely, because of one small light. The keeper read it twice, and went back to work. ")
# The last is fed in several chunks.
PROMPTS = ["Why is the sky blue? The", "Translate to German: The café opens at 9 o'clock, and", STORY * 3 + "What happened next?"]
# A voice of espeak-ng, what it says, and the language if that is given.
RECORDINGS = [("en", STORY[:130], None), ("de", "Guten Morgen. Heute ist das Wetter sehr schön.", None), ("en", STORY[:130], "fr"),
              ("en", STORY[:330], None), ("en", STORY * 3, None)]
SAMPLE_RATE = 16000


@dataclass(frozen=True)
class Model:
    # A name on the hub, or the configuration of a model to fill with seeded weights.
    source: str | dict[str, Any]
    task: str = DECODER
    genai: bool = False
    # More arguments for Optimum.
    flags: list[str] = field(default_factory=list)
    cached: bool = True


def tiny(family: str, architecture: str, task: str = DECODER, **more: Any) -> Model:
    sizes = {"vocab_size": 49152, "max_position_embeddings": 1024, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    if task == DECODER:
        sizes |= {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    # Weights of the usual size would make a model repeat one token, whatever its cache held.
    return Model({"model_type": family, "architectures": [architecture], "initializer_range": 0.3, **sizes, **more}, task)


GROUPED = {"num_key_value_heads": 2, "tie_word_embeddings": False}
GEMMA = GROUPED | {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"]}
MODELS = {
    "smollm2": Model(SMOLLM2),
    "smollm2-genai": Model(SMOLLM2, genai=True),
    "distilgpt2": Model("distilbert/distilgpt2"),
    "flan-t5-small": Model("google/flan-t5-small", TEXT_TO_TEXT),
    "whisper-tiny": Model("openai/whisper-tiny", SPEECH),
    "tiny-qwen2": tiny("qwen2", "Qwen2ForCausalLM", DECODER, **GROUPED),
    "tiny-qwen3": tiny("qwen3", "Qwen3ForCausalLM", DECODER, head_dim=32, **GROUPED),
    "tiny-mistral": tiny("mistral", "MistralForCausalLM", DECODER, sliding_window=24, **GROUPED),
    "tiny-gemma3": tiny("gemma3_text", "Gemma3ForCausalLM", DECODER, **GEMMA),
    # The builder's file would leave out Mistral's window, and Optimum's Gemma 2's cap on the scores.
    "tiny-mistral-genai": replace(tiny("mistral", "MistralForCausalLM", DECODER, sliding_window=None, **GROUPED), genai=True),
    "tiny-gemma2": tiny("gemma2", "Gemma2ForCausalLM", DECODER, attn_logit_softcapping=None, **GEMMA),
    "tiny-gemma2-genai": replace(tiny("gemma2", "Gemma2ForCausalLM", DECODER, **GEMMA), genai=True),
    "tiny-phi": tiny("phi", "PhiForCausalLM"),
    "tiny-phi3": tiny("phi3", "Phi3ForCausalLM", DECODER, **GROUPED),
    "tiny-gpt-neox": tiny("gpt_neox", "GPTNeoXForCausalLM"),
    "tiny-bloom": tiny("bloom", "BloomForCausalLM", n_layer=2, n_head=4),
    "tiny-bart": tiny("bart", "BartForConditionalGeneration", TEXT_TO_TEXT, d_model=64, initializer_range=0.1, forced_bos_token_id=0,
                      tie_word_embeddings=False, decoder_start_token_id=2, forced_eos_token_id=None, encoder_layers=2, decoder_layers=2,
                      encoder_ffn_dim=96, decoder_ffn_dim=96, encoder_attention_heads=4, decoder_attention_heads=4),
}
MODELS |= {f"{name}-genai": replace(MODELS[name], genai=True) for name in ["tiny-qwen2", "tiny-qwen3"]}
MODELS |= {f"{name}-uncached": replace(MODELS[name], cached=False) for name in ["tiny-qwen2", "tiny-bart"]}
MODELS["tiny-bart-pair"] = replace(MODELS["tiny-bart"], flags=["--no-post-process"])


def checkpoint(model: Model, folder: Path) -> str:
    """Returns what transformers loads the model from."""
    if isinstance(model.source, str):
        return model.source
    path = folder.with_name(folder.name + ".checkpoint")
    if not path.exists():
        torch.manual_seed(0)
        CLASSES[model.task].from_config(transformers.AutoConfig.for_model(**model.source)).save_pretrained(path)
        # The exporter's older transformers would misread the configuration as this one saves it.
        (path / "config.json").write_text(json.dumps(model.source))
        (path / "generation_config.json").write_text(json.dumps({k: v for k, v in model.source.items() if k.endswith("token_id")}))
        (path / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
        shutil.copy(hf_hub_download(SMOLLM2, "tokenizer.json"), path)
    return str(path)


def export(model: Model, source: str, folder: Path) -> None:
    if any(folder.glob("*.onnx")):
        return
    with tempfile.TemporaryDirectory() as scratch:
        command: list[str | Path]
        if model.genai:
            command = [TOOLS / "genai", "-m", "onnxruntime_genai.models.builder", "-i" if Path(source).exists() else "-m", source, "-o", folder,
                       "-p", "fp32", "-e", "cpu", "-c", scratch, "--extra_options", "hf_token=false"]
        else:
            task = model.task + ("-with-past" if model.cached else "")
            command = [TOOLS / "optimum", "-m", "optimum.exporters.onnx", "-m", source, "--task", task, *model.flags, folder]
        subprocess.run(command, check=True, stdout=sys.stderr)


def greedy(reference: Any, count: int, ids: list[int]) -> list[int]:
    # No token has the id that stands for the end here, so that all the steps are compared.
    tokens = reference.generate(torch.tensor([ids]), attention_mask=torch.ones(1, len(ids), dtype=torch.long), do_sample=False, num_beams=1,
                                max_new_tokens=count, eos_token_id=reference.config.vocab_size)
    return list(tokens[0, -count:].tolist())


def text_cases(reference: Any, source: str, folder: Path, count: int) -> Iterator[tuple[list[str], list[int]]]:
    """Yields the flags of a call, and the tokens that it should print."""
    tokenizer, templated = Tokenizer.from_file(str(folder / "tokenizer.json")), transformers.AutoTokenizer.from_pretrained(source)
    tokenizer.no_truncation()
    for prompt in PROMPTS:
        flags = ["--prompt", prompt, "--max-tokens", str(count), "--ignore-eos"]
        yield [*flags, "--raw"], greedy(reference, count, tokenizer.encode(prompt).ids)
        if templated.chat_template:
            chat: Any = templated.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)
            yield flags, greedy(reference, count, chat["input_ids"])


def record(voice: str, text: str, path: Path) -> np.ndarray:
    """Writes speech at the model's own rate, so that no resampler's choices come into the comparison."""
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, text], check=True)
    with wave.open(str(path)) as spoken:
        samples = resample_poly(np.frombuffer(spoken.readframes(spoken.getnframes()), np.int16) / 2, SAMPLE_RATE, spoken.getframerate())
    codes = samples.astype(np.int16)
    with wave.open(str(path), "wb") as out:
        out.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        out.writeframes(codes.tobytes())
    return codes.astype(np.float32) / 32768


def speech_cases(reference: Any, source: str, folder: Path) -> Iterator[tuple[list[str], list[int]]]:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    for number, (voice, text, language) in enumerate(RECORDINGS):
        path = folder / f"speech{number}.wav"
        samples = record(voice, text, path)
        whole = {"truncation": False, "padding": "longest"} if len(samples) > extractor.n_samples else {}
        features = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", **whole).input_features
        tokens = reference.generate(features, language=language, task="transcribe", return_timestamps=bool(whole))
        yield ["--audio", str(path), *(["--language", language] if language else [])], tokens[0].tolist()


def compare(inlay: str, folder: Path, flags: list[str], want: list[int]) -> bool:
    done = subprocess.run([inlay, "generate", folder, "--json", *flags], capture_output=True, text=True)
    got = json.loads(done.stdout)["tokens"] if done.returncode == 0 else []
    if got == want:
        verdict = f"{len(want)} tokens agree, {len(set(want))} distinct"
    else:
        step = next((i for i, (a, b) in enumerate(zip(got, want)) if a != b), min(len(got), len(want)))
        verdict = done.stderr.strip() or f"DIFFERS at step {step}: {got[step:step + 4]} for {want[step:step + 4]}"
    print(f"{folder.name} {' '.join(flag[-20:] for flag in flags)}: {verdict}", flush=True)
    return got == want


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--export-only", action="store_true")
    args = parser.parse_intermixed_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    failures = 0
    for name in args.models:
        model, folder = MODELS[name], args.folder / name
        source = checkpoint(model, folder)
        try:
            export(model, source, folder)
        except subprocess.CalledProcessError:
            print(f"{name}: THE EXPORTER FAILED", flush=True)
            failures += 1
            continue
        if args.export_only:
            continue
        reference = CLASSES[model.task].from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
        cases = speech_cases(reference, source, folder) if model.task == SPEECH else text_cases(reference, source, folder, args.tokens)
        failures += sum(not compare(args.inlay, folder, flags, want) for flags, want in cases)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
