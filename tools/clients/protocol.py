"""The checks that every library of the Open Inference Protocol must pass."""

import itertools
import json
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from typing import Any

import numpy as np
from ml_dtypes import finfo
from onnx.helper import tensor_dtype_to_np_dtype

from clients.fixture import MAX_BODY, Served
from clients.interface import Access, Client, Refused, Tensors
from clients.tiny_models import ELEMENT_TYPES
from inlay_server import PATIENCE, Server, wait_until

PAIR = {"a": np.array([[2**62 + 1, 5]]), "b": np.array([[2, 7]])}
SUM = np.array([[2**62 + 3, 12]])


def index(i: int) -> Tensors:
    return {"index": np.array([[i]])}


def queued(model: str) -> str:
    return f'inlay_queued_requests{{model="{model}",version="1"}}'


def awkward_values(datatype: str) -> list[np.ndarray]:
    """What some client cannot carry is in an array of its own."""
    dtype = tensor_dtype_to_np_dtype(ELEMENT_TYPES[datatype])
    if datatype == "BOOL":
        return [np.array([True, False, False])]
    if datatype == "BYTES":
        texts = ["", "plain", "naïve 日本語 😀", 'a "quote", a \\ and <&>', "\n\t\0\u2028", "NaN", "x" * 70_000]
        return [np.array([text.encode() for text in texts], object), np.array([b"\xff\xfe\0", b"\xc3"], object)]
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        return [np.array([n for n in (least, least + 1, -2**53 - 1, -1, 0, 1, 2**53 + 1, most - 1, most) if least <= n <= most], dtype)]
    limits = finfo(dtype)
    finite = [0, 1, -0.1, 1 / 3, 1000, limits.min, limits.max, limits.tiny, limits.smallest_subnormal, 1 + limits.eps]
    # The shortest digits of this float32 give its neighbour to a reader that goes by way of float64, as Python does.
    twice_rounded = np.array([0x15AE43FD], np.uint32).view(np.float32)
    return [np.array(values, dtype) for values in (finite, [-0.0], twice_rounded, [np.nan, 1], [np.inf, -np.inf, np.nan])]


def exactly(array: np.ndarray) -> tuple[str, tuple[int, ...], list[Any]]:
    """Tell 0 from -0, but not one NaN from another. The clients give BYTES as str or as bytes."""
    elements = [element.encode() if isinstance(element, str) else element for element in array.ravel().tolist()]
    return array.dtype.name, array.shape, [repr(element) for element in elements]


def infer_apart(kind: type[Client], server: Server, model: str, i: int) -> Any:
    """Use a client of this thread's own, since most cannot be shared. Return the value or the refusal."""
    with closing(kind(Access(server))) as client:
        try:
            return client.infer(model, index(i)).outputs["value"].item()
        except Refused as refused:
            return refused


class Checks(Served):
    KINDS: list[type[Client]]
    # The datatypes that the library has in no form.
    LACKS: tuple[str, ...] = ()

    def setUp(self) -> None:
        self.clients = self.connect(Access(self.server))

    def connect(self, access: Access) -> list[Any]:
        return [self.enterContext(closing(kind(access, form))) for kind in self.KINDS for form in kind.FORMS]

    def assert_same(self, got: np.ndarray, want: np.ndarray) -> None:
        self.assertEqual(exactly(got), exactly(want))

    @contextmanager
    def assert_refused(self, client: Client, status: int, *phrases: str) -> Iterator[None]:
        with self.subTest(client=str(client), phrases=phrases):
            with self.assertRaises(Refused) as caught, client.refusals():
                yield
            self.assertEqual(caught.exception.status, client.status(status), caught.exception.message)
            for phrase in phrases:
                self.assertIn(phrase, caught.exception.message)

    def check_echo(self, datatype: str, x: np.ndarray) -> None:
        derived = np.array(x + x, object) if datatype == "BYTES" else x.astype(np.float64)
        carriers = [client for client in self.clients if client.can_carry(x)]
        self.assertEqual(bool(carriers), datatype not in self.LACKS)
        for client in carriers:
            with self.subTest(client=str(client), datatype=datatype, shape=x.shape):
                outputs = client.infer(f"echo_{datatype}", {"x": x}, ("same", "derived")).outputs
                self.assert_same(outputs["same"], x)
                self.assert_same(outputs["derived"], derived)

    def test_awkward_values_of_every_datatype(self) -> None:
        for datatype in ELEMENT_TYPES:
            for values in awkward_values(datatype):
                self.check_echo(datatype, values)

    def test_scalars_empty_tensors_and_higher_ranks(self) -> None:
        for datatype, shape in itertools.product(ELEMENT_TYPES, [(), (0,), (2, 0, 3), (2, 1, 3)]):
            self.check_echo(datatype, np.resize(awkward_values(datatype)[0][::-1], shape))

    def test_more_than_grpc_allows_by_default(self) -> None:
        x = np.arange(600_000, dtype=np.float64)
        for client in self.clients:
            with self.subTest(client=str(client)):
                np.testing.assert_array_equal(client.infer("echo_FP64", {"x": x}, ("same",)).outputs["same"], x)

    def test_choice_of_outputs(self) -> None:
        for client, outputs in itertools.product(self.clients, [(), ("sum",), ("difference", "sum")]):
            with self.subTest(client=str(client), outputs=outputs):
                answer = client.infer("arithmetic", PAIR, outputs, id="request é")
                self.assertEqual((answer.model, answer.id), ("arithmetic", "request é"))
                self.assertEqual(tuple(answer.outputs), outputs or ("sum", "difference"))
                self.assert_same(answer.outputs["sum"], SUM)

    def test_versions(self) -> None:
        for client, (asked, version, value) in itertools.product(self.clients, [("", "2", -9), ("1", "1", 9), ("2", "2", -9)]):
            with self.subTest(client=str(client), version=asked):
                answer = client.infer("versioned", index(3), version=asked)
                self.assertEqual(answer.outputs["value"].item(), value)
                self.assertEqual(answer.version, version if client.reads_version else None)

    def test_a_sequence_of_maps_is_a_matrix(self) -> None:
        x = np.array([[0.5, 0.125, 0.375], [0, 1, 0]], np.float32)
        for client in self.clients:
            with self.subTest(client=str(client)):
                self.assert_same(client.infer("classifier", {"x": x}, ("scores",)).outputs["scores"], x)

    def test_health(self) -> None:
        for client in self.clients:
            with self.subTest(client=str(client)):
                self.assertIs(client.ask("is_server_live"), True)
                self.assertIs(client.ask("is_server_ready"), True)
                self.assertIs(client.ask("is_model_ready", "arithmetic"), True)
                self.assertIs(client.ask("is_model_ready", "absent"), False)

    def test_wrong_requests(self) -> None:
        wrong_inputs = {"b": {"a": PAIR["a"]}, "c": PAIR | {"c": PAIR["a"]}}
        wrong_tensors = [np.zeros((1, 2), np.float32), np.zeros((1, 3), np.int64), np.zeros(2, np.int64)]
        for client in self.clients:
            for name, inputs in [*wrong_inputs.items(), *(("a", PAIR | {"a": a}) for a in wrong_tensors)]:
                with self.assert_refused(client, 400, f'"{name}"'):
                    client.infer("arithmetic", inputs)
            with self.assert_refused(client, 400, 'output "product"'):
                client.infer("arithmetic", PAIR, ("product",))
            with self.assert_refused(client, 400, '"index"', "99"):
                client.infer("versioned", index(99))
            with self.assert_refused(client, 400, "/v1/chat/completions"):
                client.infer("alphabet", PAIR)
            with self.assert_refused(client, 404, '"arithmetik"', "arithmetic"):
                client.infer("arithmetik", PAIR)
            with self.assert_refused(client, 404, 'version "7"'):
                client.infer("arithmetic", PAIR, version="7")
            with self.subTest(client=str(client)):
                self.assert_same(client.infer("arithmetic", PAIR).outputs["sum"], SUM)

    def test_too_large_a_request(self) -> None:
        # Compressed, it is some kilobytes.
        x = np.array([b"x" * MAX_BODY], object)
        for client in self.clients:
            with self.assert_refused(client, 413, str(MAX_BODY)):
                client.infer("echo_BYTES", {"x": x})

    def test_a_full_queue(self) -> None:
        server = self.enterContext(self.serving("spinner.onnx", "--runs=1", "--queue=1"))
        gauges = ["inlay_runs", queued("spinner")]
        for_ever = {"inputs": [{"name": "turns", "datatype": "INT64", "shape": [], "data": [2**62]}]}
        with ExitStack() as connections:
            for gauge in gauges:
                connection = connections.enter_context(closing(HTTPConnection(server.address("HTTP"))))
                connection.request("POST", "/v2/models/spinner/infer", json.dumps(for_ever))
                wait_until(f"{gauge} is 1", lambda: server.metric(gauge) == 1)
            clients = self.connect(Access(server))
            for client in clients:
                with self.assert_refused(client, 503, "queue is full"):
                    client.infer("spinner", {"turns": np.array(1)})
        wait_until("the abandoned requests stop", lambda: not any(map(server.metric, gauges)))
        for client in clients:
            with self.subTest(client=str(client)):
                self.assertEqual(client.infer("spinner", {"turns": np.array(3)}).outputs["count"], 3)

    def test_the_log_has_no_data(self) -> None:
        for client in self.clients:
            client.infer("echo_BYTES", {"x": np.array([b"secret"], object)}, id="secret")
            with self.assert_refused(client, 400, "secret"):
                client.infer("echo_BYTES", {"secret": PAIR["a"]})
        self.assertIn("echo_BYTES", self.server.log.read_text())
        self.assertNotIn("secret", self.server.log.read_text())

    def fill_a_batch(self, indices: list[int]) -> list[Any]:
        with ThreadPoolExecutor(len(indices)) as threads:
            return list(threads.map(lambda kind, i: infer_apart(kind, self.server, "batched", i), itertools.cycle(self.KINDS), indices))

    def test_rest_and_grpc_share_a_batch(self) -> None:
        self.assertEqual(self.fill_a_batch([1, 2, 3, 4]), [1, 4, 9, 16])

    def test_a_bad_request_fails_alone(self) -> None:
        refused, *answers = self.fill_a_batch([99, 5, 6, 7])
        self.assertEqual((refused.status, answers), ("400", [25, 36, 49]))

    def test_token_and_tls(self) -> None:
        access, strangers = self.serve_securely("arithmetic.onnx")
        for client in self.connect(access):
            with self.subTest(client=str(client)):
                self.assert_same(client.infer("arithmetic", PAIR).outputs["sum"], SUM)
        for client in itertools.chain(*map(self.connect, strangers)):
            with self.subTest(client=str(client)):
                self.assertIs(client.ask("is_server_ready"), True)
            # A client is still writing the second when it is refused.
            for inputs in (PAIR, {"a": np.array([b"x" * MAX_BODY], object)}):
                with self.assert_refused(client, 401, "Bearer"):
                    client.infer("arithmetic", inputs)

    def test_sigterm_lets_requests_finish(self) -> None:
        with ThreadPoolExecutor() as threads, self.serving("slow") as server:
            answers = [threads.submit(infer_apart, kind, server, "slow", 3) for kind in self.KINDS]
            wait_until("all have arrived", lambda: sum(answer.done() for answer in answers)
                       + server.metric(queued("slow")) >= len(answers))
            server.process.send_signal(signal.SIGTERM)
            self.assertEqual([answer.result() for answer in answers], [9] * len(answers))
            self.assertEqual(server.process.wait(PATIENCE), 0)

    def test_sigterm_makes_it_unready_while_it_still_answers(self) -> None:
        server = self.enterContext(self.serving("arithmetic.onnx", "--drain-delay=1h"))
        clients = self.connect(Access(server))
        server.process.send_signal(signal.SIGTERM)
        wait_until("the server drains", lambda: not json.loads(server.fetch("/v2/health/live"))["ready"])
        for client in clients:
            with self.subTest(client=str(client)):
                self.assertIs(client.ask("is_server_live"), True)
                self.assert_same(client.infer("arithmetic", PAIR).outputs["sum"], SUM)
                self.assert_unready(client)

    def assert_unready(self, client: Client) -> None:
        self.assertIs(client.ask("is_server_ready"), False)
