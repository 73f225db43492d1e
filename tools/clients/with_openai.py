"""OpenAI's client."""

import base64
import itertools
import signal
from typing import Any

import numpy as np
import openai

from clients.fixture import Served
from clients.interface import Access
from clients.tiny_models import ALPHABET, CONTEXT, TOKEN_VECTORS, TOKENS
from inlay_server import PATIENCE, wait_until

GREETING: Any = [{"role": "user", "content": "hello"}]


def openai_client(access: Access) -> openai.OpenAI:
    return openai.OpenAI(base_url=access.url() + "/v1", api_key=access.token or "unused", max_retries=0, timeout=PATIENCE,
                         http_client=openai.DefaultHttpxClient(verify=access.trust()))


class OpenAIChecks(Served):
    def setUp(self) -> None:
        self.client = self.enterContext(openai_client(Access(self.server)))

    def chat(self, **options: Any) -> Any:
        return self.client.chat.completions.create(**{"model": "alphabet", "messages": GREETING, "temperature": 0} | options)

    def test_models(self) -> None:
        self.assertEqual([model.id for model in self.client.models.list()], ["alphabet", "endless", "sentences"])
        self.assertEqual(self.client.models.retrieve("alphabet").id, "alphabet")

    def test_chat_whole_and_streamed(self) -> None:
        cases: list[tuple[dict[str, Any], str, str]] = [
            ({}, ALPHABET, "stop"), ({"max_tokens": 3}, "abc", "length"), ({"max_completion_tokens": 1}, "a", "length"),
            ({"stop": "de"}, "abc", "stop"), ({"stop": ["dx", "g"]}, "abcdef", "stop"), ({"stop": "a"}, "", "stop"),
            ({"stop": None, "seed": None, "max_tokens": None, "n": None, "top_p": None}, ALPHABET, "stop"),
            ({"temperature": 1, "extra_body": {"top_k": 1}}, ALPHABET, "stop"),
        ]
        for options, text, finish in cases:
            with self.subTest(**options):
                whole = self.chat(**options)
                # The client builds its answers without checking them.
                type(whole).model_validate(whole.to_dict())
                [choice] = whole.choices
                self.assertEqual((choice.message.role, choice.message.content, choice.finish_reason), ("assistant", text, finish))
                *chunks, last = self.chat(stream=True, stream_options={"include_usage": True}, **options)
                for chunk in (*chunks, last):
                    type(chunk).model_validate(chunk.to_dict())
                self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), text)
                self.assertEqual([chunk.choices[0].finish_reason for chunk in chunks], [None] * (len(chunks) - 1) + [finish])
                self.assertEqual((last.choices, last.usage), ([], whole.usage))

    def test_chat_through_the_stream_helper(self) -> None:
        with self.client.chat.completions.stream(model="alphabet", messages=GREETING, temperature=0) as stream:
            self.assertEqual([event.delta for event in stream if event.type == "content.delta" and event.delta], list(ALPHABET))
            message = stream.get_final_completion().choices[0].message
        self.assertEqual((message.role, message.content), ("assistant", ALPHABET))

    def test_chat_counts_a_conversation(self) -> None:
        earlier = self.chat(max_tokens=2).choices[0].message
        parts = {"role": "user", "content": [{"type": "text", "text": "more"}]}
        usage = self.chat(messages=[{"role": "system", "content": "be brief"}, *GREETING, earlier, parts], max_tokens=3).usage
        # Each message has two special tokens, and one more begins the answer.
        prompt = len("be brief" + "hello" + "ab" + "more") + 4 * 2 + 1
        self.assertEqual((usage.prompt_tokens, usage.completion_tokens, usage.total_tokens), (prompt, 3, prompt + 3))

    def test_chat_samples_by_its_seed(self) -> None:
        texts = [self.chat(temperature=1, seed=seed, max_tokens=20).choices[0].message.content for seed in (1, 1, 2)]
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])

    def test_an_abandoned_chat_stops(self) -> None:
        with self.chat(model="endless", stream=True) as stream:
            self.assertEqual([chunk.choices[0].delta.content for chunk in itertools.islice(stream, 3)], ["", "a", "b"])
            self.assertEqual(self.server.metric("inlay_streams"), 1)
        wait_until("the stream stops", lambda: self.server.metric("inlay_streams") == 0)
        with self.assertRaises(openai.APITimeoutError):
            self.chat(model="endless", timeout=1)
        wait_until("both count as abandoned", lambda: self.server.metric('inlay_requests_total{model="endless",status="499"}') == 2)
        self.assertEqual(self.server.metric("inlay_streams"), 0)

    def test_wrong_chats(self) -> None:
        cases: list[tuple[dict[str, Any], int, str]] = [
            ({"model": "absent"}, 404, '"absent"'), ({"model": "sentences"}, 400, "not chat"), ({"messages": []}, 400, "messages"),
            ({"n": 2}, 400, "n is not supported"), ({"tools": [{"type": "function", "function": {"name": "f"}}]}, 400, "tools"),
            ({"temperature": -1}, 400, "temperature"), ({"messages": [{"role": "user", "content": "a" * 200}]}, 400, str(CONTEXT)),
        ]
        for (options, status, phrase), stream in itertools.product(cases, [False, True]):
            with self.subTest(phrase, stream=stream):
                with self.assertRaises(openai.APIStatusError) as caught:
                    self.chat(stream=stream, **options)
                self.assertEqual((caught.exception.status_code, caught.exception.type), (status, "invalid_request_error"))
                self.assertIn(phrase, caught.exception.message)

    def test_embeddings_in_each_encoding(self) -> None:
        texts = ["a dog runs", "z", "rates rose again"]
        want = [TOKEN_VECTORS[[TOKENS.index(letter) for letter in text]].mean(axis=0) for text in texts]
        # Given no encoding, the client asks for base64 and decodes it.
        encodings: list[Any] = [openai.omit, "float", "base64"]
        for encoding in encodings:
            with self.subTest(encoding=encoding):
                answer = self.client.embeddings.create(model="sentences", input=texts, encoding_format=encoding)
                vectors: list[Any] = [item.embedding for item in answer.data]
                if encoding == "base64":
                    vectors = [np.frombuffer(base64.b64decode(vector), "<f4") for vector in vectors]
                np.testing.assert_allclose(vectors, want, atol=1e-6)
                self.assertEqual([item.index for item in answer.data], [0, 1, 2])
                self.assertEqual(answer.usage.total_tokens, len("".join(texts)))
        [lone] = self.client.embeddings.create(model="sentences", input=texts[0], dimensions=len(want[0])).data
        np.testing.assert_allclose(lone.embedding, want[0], atol=1e-6)

    def test_wrong_embeddings(self) -> None:
        cases: list[tuple[dict[str, Any], str]] = [
            ({"input": []}, "input"), ({"input": [[1, 2]]}, "input"), ({"dimensions": 2}, "dimensions"), ({"model": "alphabet"}, "not embeddings"),
        ]
        for options, phrase in cases:
            request: dict[str, Any] = {"model": "sentences", "input": "a", **options}
            with self.subTest(**options), self.assertRaisesRegex(openai.BadRequestError, phrase):
                self.client.embeddings.create(**request)

    def test_token_and_tls(self) -> None:
        access, strangers = self.serve_securely("alphabet")
        self.client = self.enterContext(openai_client(access))
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in self.chat(stream=True)), ALPHABET)
        for stranger in strangers:
            self.client = self.enterContext(openai_client(stranger))
            with self.assertRaisesRegex(openai.AuthenticationError, "Bearer"):
                self.chat()

    def test_sigterm_cuts_off_a_stream_that_outlasts_the_timeout(self) -> None:
        with self.serving("endless", "--drain-timeout=100ms") as server, openai_client(Access(server)) as client:
            stream = client.chat.completions.create(model="endless", messages=GREETING, temperature=0, stream=True)
            server.process.send_signal(signal.SIGTERM)
            # The client must not take what it has for the whole answer.
            with self.assertRaises(openai.APIError):
                list(stream)
            self.assertEqual(server.process.wait(PATIENCE), 1)
