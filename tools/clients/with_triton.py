"""Triton's clients, which also ask for its extensions."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gevent.ssl
import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from clients import protocol
from clients.interface import Answer, Client, Refused, Tensors, is_utf8
from clients.protocol import PAIR, SUM, index
from clients.tiny_models import ELEMENT_TYPES
from inlay_server import PATIENCE, wait_until


class Triton(Client):
    @contextmanager
    def refusals(self) -> Iterator[None]:
        try:
            yield
        except InferenceServerException as error:
            raise Refused(str(error.status()).removeprefix("StatusCode."), error.message()) from error

    def compression(self) -> str | None:
        return self.form if self.form in ("gzip", "deflate") else None

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self.library, method)(*arguments, headers=self.access.headers(), **options)

    @abstractmethod
    def describe(self, method: str, *arguments: str) -> Any:
        """Give an answer as JSON's values."""

    def close(self) -> None:
        self.library.close()


class TritonHTTP(Triton):
    FORMS = ("binary", "json", "gzip", "deflate")

    def connect(self) -> Any:
        certificate = self.access.certificate
        return tritonclient.http.InferenceServerClient(self.access.server.address("HTTP"), network_timeout=PATIENCE, ssl=bool(certificate),
                                                       ssl_context_factory=lambda: gevent.ssl.create_default_context(cafile=certificate))

    def can_carry(self, array: np.ndarray) -> bool:
        # It refuses to put BF16, or bytes that are not UTF-8, in JSON.
        return self.form != "json" or (np_to_triton_dtype(array.dtype) != "BF16" and is_utf8(array))

    def send(self, model: str, inputs: Tensors, outputs: tuple[str, ...], version: str, id: str) -> Answer:
        is_binary = self.form != "json"
        tensors = [tritonclient.http.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, is_binary)
                   for name, array in inputs.items()]
        # With none named, it asks for all in binary.
        wanted = [tritonclient.http.InferRequestedOutput(name, is_binary) for name in outputs]
        result = self.call("infer", model, tensors, version, wanted or None, id,
                           request_compression_algorithm=self.compression(), response_compression_algorithm=self.compression())
        header = result.get_response()
        arrays = {output["name"]: result.as_numpy(output["name"]) for output in header["outputs"]}
        return Answer(arrays, header["model_name"], header["model_version"], header.get("id", ""))

    def describe(self, method: str, *arguments: str) -> Any:
        with self.refusals():
            return self.call(method, *arguments)


class TritonGRPC(Triton):
    # It never sends typed contents.
    FORMS = ("raw", "gzip", "deflate")
    is_grpc = True

    def connect(self) -> Any:
        certificate = self.access.certificate
        return tritonclient.grpc.InferenceServerClient(self.access.server.address("gRPC"), ssl=bool(certificate), root_certificates=certificate)

    def can_carry(self, array: np.ndarray) -> bool:
        return True

    @staticmethod
    def tensors(inputs: Tensors) -> list[Any]:
        return [tritonclient.grpc.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
                for name, array in inputs.items()]

    def send(self, model: str, inputs: Tensors, outputs: tuple[str, ...], version: str, id: str) -> Answer:
        wanted = [tritonclient.grpc.InferRequestedOutput(name) for name in outputs]
        result = self.call("infer", model, self.tensors(inputs), version, wanted, id,
                           compression_algorithm=self.compression(), client_timeout=PATIENCE)
        header = result.get_response()
        return Answer({output.name: result.as_numpy(output.name) for output in header.outputs}, header.model_name, header.model_version, header.id)

    def describe(self, method: str, *arguments: str) -> Any:
        with self.refusals():
            return self.call(method, *arguments, as_json=True)


def sizes(numbers: list[Any]) -> list[int]:
    """Protobuf's JSON has 64-bit integers as strings."""
    return [int(n) for n in numbers]


class TritonChecks(protocol.Checks):
    KINDS = [TritonHTTP, TritonGRPC]

    def setUp(self) -> None:
        super().setUp()
        self.describers = [client for client in self.clients if client.form == client.FORMS[0]]

    def test_json_and_binary_in_one_request(self) -> None:
        inputs = [tritonclient.http.InferInput(name, [1, 2], "INT64").set_data_from_numpy(PAIR[name], name == "b") for name in PAIR]
        outputs = [tritonclient.http.InferRequestedOutput(name, name == "sum") for name in ("difference", "sum")]
        result = self.clients[0].call("infer", "arithmetic", inputs, outputs=outputs)
        self.assertEqual(result.get_output("difference")["data"], [2**62 - 1, -2])
        self.assertNotIn("data", result.get_output("sum"))
        self.assert_same(result.as_numpy("sum"), SUM)

    def test_metadata(self) -> None:
        for client in self.describers:
            with self.subTest(client=str(client)):
                server = client.describe("get_server_metadata")
                self.assertEqual(server["name"], "inlay")
                self.assertLessEqual({"binary_tensor_data", "statistics"}, set(server["extensions"]))
                model = client.describe("get_model_metadata", "versioned")
                self.assertEqual((model["name"], model["versions"], model["platform"]), ("versioned", ["1", "2"], "onnx_onnxv1"))
                ports = [(port["name"], port["datatype"], sizes(port["shape"])) for port in model["inputs"] + model["outputs"]]
                self.assertEqual(ports, [("index", "INT64", [-1, 1]), ("value", "FP32", [-1, 1])])
                for datatype in ELEMENT_TYPES:
                    self.assertEqual(client.describe("get_model_metadata", f"echo_{datatype}", "1")["inputs"][0]["datatype"], datatype)

    def test_config(self) -> None:
        def config_of(client: Triton, model: str) -> Any:
            answer = client.describe("get_model_config", model)
            return answer["config"] if client.is_grpc else answer

        for client in self.describers:
            with self.subTest(client=str(client)):
                config = config_of(client, "slow")
                self.assertEqual((config["name"], config["max_batch_size"], sizes(config["input"][0]["dims"])), ("slow", 4, [1]))
                self.assertEqual(int(config["dynamic_batching"]["max_queue_delay_microseconds"]), 3_000_000)
                self.assertEqual(sizes(config_of(client, "arithmetic")["output"][0]["dims"]), [-1, 2])
                for datatype in ELEMENT_TYPES:
                    want = "TYPE_" + datatype.replace("BYTES", "STRING")
                    self.assertEqual(config_of(client, f"echo_{datatype}")["input"][0]["data_type"], want)

    def test_statistics(self) -> None:
        for client in self.describers:
            client.infer("counted", index(1))
        with self.assert_refused(self.describers[0], 400):
            self.describers[0].infer("counted", index(99))
        # A request is counted after it is answered.
        wait_until("the failure is counted", lambda: self.describers[0].describe("get_inference_statistics", "counted")
                   ["model_stats"][0]["inference_stats"]["fail"]["count"])
        for client in self.describers:
            with self.subTest(client=str(client)):
                [model] = client.describe("get_inference_statistics", "counted")["model_stats"]
                counts = [model["inference_stats"][stage]["count"] for stage in ("success", "fail", "queue", "compute_infer")]
                self.assertEqual(sizes([model["inference_count"], model["execution_count"], *counts]), [2, 2, 2, 1, 2, 2])
                self.assertGreater(int(model["inference_stats"]["success"]["ns"]), 0)
                self.assertLessEqual({"counted", "slow"}, {model["name"] for model in client.describe("get_inference_statistics")["model_stats"]})

    def test_index(self) -> None:
        for client in self.describers:
            with self.subTest(client=str(client)):
                answer = client.describe("get_model_repository_index")
                versions = {entry["version"]: entry for entry in (answer["models"] if client.is_grpc else answer) if entry["name"] == "versioned"}
                self.assertEqual({version: entry["state"] for version, entry in versions.items()}, {"1": "READY", "2": "READY", "3": "UNAVAILABLE"})
                self.assertIn("model.onnx", versions["3"]["reason"])

    def test_an_absent_model(self) -> None:
        for client, method in itertools.product(self.describers, ["get_model_metadata", "get_model_config", "get_inference_statistics"]):
            with self.assert_refused(client, 404, '"absent"'):
                client.describe(method, "absent")

    def test_an_absent_extension(self) -> None:
        inputs = [tritonclient.http.InferInput("index", [1, 1], "INT64").set_data_from_numpy(np.array([[1]]))], TritonGRPC.tensors(index(1))
        for client, tensors in zip(self.describers, inputs):
            with self.assert_refused(client, 501, "sequence"):
                client.call("infer", "versioned", tensors, sequence_id=5, sequence_start=True)
