"""KServe's clients."""

import asyncio
import logging
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
import httpx
import kserve
import numpy as np
from kserve.protocol.infer_type import RequestedOutput
from kserve.utils.numpy_codec import from_np_dtype

from clients import protocol
from clients.interface import Answer, Client, Refused, Tensors, is_utf8
from inlay_server import PATIENCE

# It logs a traceback for each refusal.
logging.getLogger("kserve.trace").setLevel(logging.CRITICAL)


class KServe(Client):
    """These have no compression, and no calls for metadata, configs, statistics or the index."""

    def connect(self) -> Any:
        # A channel belongs to the loop in which it is made.
        self.loop = asyncio.Runner()
        return self.loop.run(self.open())

    @contextmanager
    def refusals(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            raise Refused(str(error.response.status_code), str(error)) from error
        except grpc.aio.AioRpcError as error:
            raise Refused(error.code().name, error.details() or "") from error

    @abstractmethod
    async def open(self) -> Any: ...

    @abstractmethod
    def submit(self, request: kserve.InferRequest) -> kserve.InferResponse: ...

    def can_carry(self, array: np.ndarray) -> bool:
        # It has no BF16, and has FP16 only as bytes.
        datatype = from_np_dtype(array.dtype)
        return datatype is not None and (datatype != "FP16" or self.sends_bytes())

    def sends_bytes(self) -> bool:
        return self.form in ("binary", "raw")

    def tensor(self, name: str, array: np.ndarray) -> kserve.InferInput:
        tensor = kserve.InferInput(name, list(array.shape), from_np_dtype(array.dtype))
        if self.form == "typed":
            tensor.data = array.ravel().tolist()
        else:
            tensor.set_data_from_numpy(array, self.sends_bytes())
        return tensor

    def send(self, model: str, inputs: Tensors, outputs: tuple[str, ...], version: str, id: str) -> Answer:
        answer = self.submit(kserve.InferRequest(
            model, [self.tensor(name, array) for name, array in inputs.items()], id, model_version=version,
            parameters={"binary_data_output": True} if self.form == "binary" else None, request_outputs=[RequestedOutput(name) for name in outputs]))
        return Answer({output.name: output.as_numpy() for output in answer.outputs}, answer.model_name, answer.model_version, answer.id)

    def close(self) -> None:
        self.loop.run(self.library.close())
        self.loop.close()


class KServeREST(KServe):
    FORMS = ("binary", "json")
    # It drops an answer's model_version.
    reads_version = False

    async def open(self) -> Any:
        return kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2", verify=self.access.trust(), timeout=PATIENCE))

    def can_carry(self, array: np.ndarray) -> bool:
        # It decodes even a binary answer as UTF-8, and in JSON it writes null for an infinity.
        loses_infinity = self.form == "json" and array.dtype.kind == "f" and np.isinf(array).any()
        return super().can_carry(array) and is_utf8(array) and not loses_infinity

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return self.loop.run(getattr(self.library, method)(self.access.url(), *arguments, headers=self.access.headers(), **options))

    def submit(self, request: kserve.InferRequest) -> kserve.InferResponse:
        # It leaves the request's version out, so that has to go in the name.
        version = f"/versions/{request.model_version}" if request.model_version else ""
        return self.call("infer", request, request.model_name + version)


class KServeGRPC(KServe):
    FORMS = ("raw", "typed")
    is_grpc = True

    async def open(self) -> Any:
        certificate = self.access.certificate
        return kserve.InferenceGRPCClient(self.access.server.address("gRPC"), use_ssl=bool(certificate), root_certificates=certificate,
                                          timeout=PATIENCE)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return self.loop.run(getattr(self.library, method)(*arguments, headers=list(self.access.headers().items()), **options))

    def submit(self, request: kserve.InferRequest) -> kserve.InferResponse:
        return self.call("infer", request)


class KServeChecks(protocol.Checks):
    KINDS = [KServeREST, KServeGRPC]
    LACKS = ("BF16",)

    def assert_unready(self, client: Client) -> None:
        if client.is_grpc:
            super().assert_unready(client)
            return
        # It raises an error for any status but success.
        with self.assert_refused(client, 503):
            client.ask("is_server_ready")
