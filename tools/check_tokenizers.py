"""Compare `inlay tokenize` with Hugging Face's tokenizers library, on seeded strings, in both directions.

usage: check_tokenizers.py [--inlay PATH] [--strings N] [--seed K] [TOKENISER...]

A tokeniser is a file, the name of a model on the Hugging Face hub, or one of those that this script
trains to reach every component. The default is all of those, and the six in MODELS.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "google-bert/bert-base-uncased", "google/flan-t5-small",
          "FacebookAI/xlm-roberta-base", "openai/whisper-tiny"]

WORDS = """the quick Brown fox isn't WE'LL I'M they've do not tokenisation unaffable 3.14159 1,000,000 2026-01-02 ½ x² Ⅻ ٣٤ café naïve ÅNGSTRÖM
e\u0301 a\u0323\u0308 İstanbul ß ẞ ǅ ﬁ Ａｂ１ ｶﾞｷﾞ ™ … — « » ¿ ΟΔΟΣ привет Straße 你好 世界 。 ， 日本語 がぎ か\u3099 한국어 \u1112\u1161\u11ab
ภาษาไทย น้ำ हिन्दी क्षि العَرَبِيَّة עברית Việt 𠀀 𝐀𝐁 😀 👍🏽 👨‍👩‍👧 🇫🇷 ❤️ 1️⃣ 🫠 def f(x): return x**2 {"a":[1,2]} <div> </s> a_b C++ $5 #1 @x
https://example.org/a?b=c ## ▁ Ġ <0x41>""".split()
GAPS = [" "] * 12 + ["", "", "", "  ", "     ", "\n", "\n\n", "\r\n", "\t", " \n  ", "\u00a0", "\u3000", "\u2009", "\u2028", "\x85", "\u200b",
                     "\u00ad", "\ufeff", "\ufffd", "\x00", "\x1f", "\x0b", "\ue000"]
# Ranges whose properties are the same in the versions of Unicode that the library and Go have.
BLOCKS = [(0x20, 0x7e), (0x00, 0x52f), (0x1e00, 0x2bb0), (0x3000, 0x30ff), (0x4e00, 0x9fa5), (0xac00, 0xd7a3), (0xff00, 0xffef), (0x1f300, 0x1faf8)]

LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
CASED = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s+$|\s+(?!\S)|\s+"
NESTED = r" ?[^(\s|[.,!?…。，])]+"
BYTE_TOKENS = [f"<0x{b:02X}>" for b in range(256)]
ADDED = [AddedToken("<left>", lstrip=True, normalized=False), AddedToken("<right>", rstrip=True, normalized=False),
         AddedToken("Solo", single_word=True), AddedToken("Café"), AddedToken("<left>over", normalized=False)]


def strings(count: int, seed: int, extra: list[str]) -> list[str]:
    rng = random.Random(seed)

    def word() -> str:
        kind = rng.random()
        if kind < 0.2:
            low, high = rng.choice(BLOCKS)
            return "".join(chr(rng.randint(low, high)) for _ in range(rng.randint(1, 5)))
        if kind < 0.25 and extra:
            return rng.choice(extra)
        return rng.choice(WORDS) * (rng.randint(2, 60) if kind > 0.98 else 1)

    return [rng.choice(["", "", *GAPS]) + "".join(word() + rng.choice(GAPS) for _ in range(rng.randint(0, 12))) for _ in range(count)]


def trained(model: Any, trainer: Any, **parts: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for role, part in parts.items():
        setattr(tokenizer, role, part)
    tokenizer.train_from_iterator(strings(400, -1, []), trainer)
    tokenizer.add_tokens(ADDED)
    return tokenizer


def bpe(model: dict[str, Any] | None = None, training: dict[str, Any] | None = None, **parts: Any) -> Tokenizer:
    trainer = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=400, special_tokens=["<unk>", "<s>"], show_progress=False, **training or {})
    return trained(models.BPE(**model or {}), trainer, **parts)


def byte_level(pattern: str, **parts: Any) -> Tokenizer:
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    return bpe({"ignore_merges": True}, pre_tokenizer=pre_tokenizers.Sequence(steps), decoder=decoders.ByteLevel(), **parts)


def with_byte_fallback(tokenizer: Tokenizer) -> Tokenizer:
    file = json.loads(tokenizer.to_str())
    vocab = file["model"]["vocab"]
    for token in BYTE_TOKENS:
        if isinstance(vocab, list):
            vocab.append([token, 0.0])
        else:
            vocab.setdefault(token, len(vocab))
    file["model"]["byte_fallback"] = True
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def unigram(**parts: Any) -> Tokenizer:
    trainer = trainers.UnigramTrainer(vocab_size=2500, unk_token="<unk>", special_tokens=["<unk>"], show_progress=False)
    return trained(models.Unigram(), trainer, **parts)


def word_piece(**parts: Any) -> Tokenizer:
    trainer = trainers.WordPieceTrainer(vocab_size=2000, limit_alphabet=400, special_tokens=["[UNK]", "[CLS]", "[SEP]"], show_progress=False)
    return trained(models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=30), trainer, decoder=decoders.WordPiece(), **parts)


def splitting(behavior: str, invert: bool) -> Callable[[], Tokenizer]:
    return lambda: bpe({"unk_token": "<unk>"}, pre_tokenizer=pre_tokenizers.Split(Regex(r"[\s,]|o*"), behavior, invert))


FUSED = {"unk_token": "<unk>", "fuse_unk": True}
AFFIXES = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
OPENING = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
TRAINED: dict[str, Callable[[], Tokenizer]] = {
    "llama3": lambda: byte_level(LLAMA3, normalizer=normalizers.NFC(), post_processor=processors.Sequence([processors.ByteLevel(), OPENING])),
    "cased": lambda: byte_level(CASED, normalizer=normalizers.NFKC()),
    "nested": lambda: byte_level(NESTED),
    "prefix_space": lambda: bpe(pre_tokenizer=pre_tokenizers.ByteLevel(), decoder=decoders.ByteLevel(),
                                post_processor=processors.RobertaProcessing(("<unk>", 0), ("<s>", 1))),
    "llama2": lambda: with_byte_fallback(bpe(FUSED, normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]))),
    "mistral": lambda: with_byte_fallback(bpe(FUSED, pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False))),
    "affixes": lambda: bpe(FUSED | AFFIXES, AFFIXES, pre_tokenizer=pre_tokenizers.Whitespace(), decoder=decoders.BPEDecoder(),
                           normalizer=normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Lowercase()])),
    "unigram_first": lambda: unigram(normalizer=normalizers.Sequence([normalizers.Nmt(), normalizers.NFKD(), normalizers.Strip()]),
                                     pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first"), decoder=decoders.Metaspace()),
    "unigram_bytes": lambda: with_byte_fallback(unigram(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="never"))),
    "word_piece": lambda: word_piece(normalizer=normalizers.BertNormalizer(strip_accents=False),
                                     pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.CharDelimiterSplit(" "), pre_tokenizers.Digits(),
                                                                            pre_tokenizers.Punctuation("contiguous")]),
                                     post_processor=processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))),
    "word_level": lambda: trained(models.WordLevel(unk_token="?"), trainers.WordLevelTrainer(special_tokens=["?"], show_progress=False),
                                  pre_tokenizer=pre_tokenizers.WhitespaceSplit()),
} | {f"{behavior}_{invert}": splitting(behavior, invert) for invert in (False, True)
     for behavior in ("removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous")}


def locate(name: str, folder: Path) -> str:
    if name in TRAINED:
        TRAINED[name]().save(str(folder / "tokenizer.json"))
        return str(folder / "tokenizer.json")
    return name if Path(name).is_file() else str(hf_hub_download(name, "tokenizer.json"))


def differences(args: argparse.Namespace, path: str) -> list[str]:
    def compare(flags: list[str], lines: list[Any], wanted: list[Any]) -> list[str]:
        feed = "".join(json.dumps(x) + "\n" for x in lines).encode()
        answers = subprocess.check_output([args.inlay, "tokenize", path, "--json", *flags], input=feed)
        return [f"{flags} {line!a}\n    got  {got!a}\n    want {want!a}"
                for line, got, want in zip(lines, map(json.loads, answers.splitlines()), wanted, strict=True) if got != want]

    reference = Tokenizer.from_file(path)
    reference.no_padding()
    reference.no_truncation()
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    texts = strings(args.strings, args.seed, added)
    ids = [encoding.ids for encoding in reference.encode_batch(texts)]
    found = compare([], texts, ids) + compare(["--decode"], ids, reference.decode_batch(ids))
    reference.encode_special_tokens = True
    special = {token.content for token in reference.get_added_tokens_decoder().values() if token.special}
    # The library can still find a special token in the model's own vocabulary, which Inlay must not. It joins <unk> to unknown characters beside it.
    literal = {text: encoding.ids for text, encoding in zip(texts, reference.encode_batch(texts, add_special_tokens=False))
               if not any(token in piece for token in special if token in text for piece in encoding.tokens)}
    return found + compare(["--bare", "--literal"], list(literal), list(literal.values()))


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=[*TRAINED, *MODELS])
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--strings", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    failed = False
    for name in args.names:
        with tempfile.TemporaryDirectory() as folder:
            found = differences(args, locate(name, Path(folder)))
        print(f"{name}: {len(found)} differences in {args.strings} strings", *sorted(found, key=len)[:2], sep="\n  ", flush=True)
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
