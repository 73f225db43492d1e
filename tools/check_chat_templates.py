"""Compare the ids of conversations with those of transformers' apply_chat_template.

usage: check_chat_templates.py TEMPLATE.jinja...

Each template is tried with small tokenisers in the styles of Llama 2, Llama 3 and Mistral, which are given its special tokens.
Where transformers refuses a conversation, so must Inlay.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from jinja2 import TemplateError
from tokenizers import AddedToken, Tokenizer
from transformers import PreTrainedTokenizerFast

from check_tokenizers import TRAINED, strings

# Each style, and whether its special tokens are looked for in normalised text.
STYLES = [("llama2", False), ("llama2", True), ("llama3", False), ("mistral", False)]
SPECIAL = re.compile(r"<[|｜][\w▁]+[|｜]>|<(?:start|end)_of_turn>|\[/?INST\]")
ROLES = ["user", "system user", "user assistant user", "system user assistant user assistant user", "user user", "user assistant"]


def conversations() -> list[list[dict[str, str]]]:
    texts = [text for text in strings(200, 0, ["<think>", "</think>", "\ufdd0", "{{ x }}"]) if "</s>" not in text]
    plain = [[{"role": role, "content": texts.pop()} for role in roles.split()] for roles in ROLES * 3]
    thought = [("user", " Why?\n"), ("assistant", "<think>\nHmm.\n</think>\n\nBecause."), ("user", "")]
    return [*plain, [{"role": role, "content": content} for role, content in thought]]


def write_cases(folder: Path, template: str, trained: str, normalized: bool) -> None:
    tokens = Tokenizer.from_str(trained)
    tokens.add_special_tokens([AddedToken(token, normalized=normalized) for token in ["</s>", *SPECIAL.findall(template)]])
    reference = PreTrainedTokenizerFast(tokenizer_object=tokens, bos_token="<s>", eos_token="</s>", chat_template=template)
    reference.save_pretrained(folder)
    cases = []
    for messages in conversations():
        try:
            ids = reference.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        except (TemplateError, TypeError):
            ids = None
        cases.append({"messages": messages, "ids": ids})
    (folder / "cases.json").write_text(json.dumps(cases))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        for style, normalized in STYLES:
            trained = TRAINED[style]().to_str()
            for path in map(Path, sys.argv[1:]):
                write_cases(Path(scratch, f"{path.stem}-{style}-{normalized}"), path.read_text(), trained, normalized)
        command = ["go", "test", "./generate/internal/chat", "-run", "Transformers", "-reference", scratch]
        return subprocess.run(command, cwd=Path(__file__).parent.parent).returncode


if __name__ == "__main__":
    sys.exit(main())
