"""One interface over the clients of the Open Inference Protocol. Those behind it use only their libraries' public calls."""

import ssl
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from inlay_server import Server

Tensors = dict[str, np.ndarray]

GRPC_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 413: "RESOURCE_EXHAUSTED", 501: "UNIMPLEMENTED",
                 503: "UNAVAILABLE"}


@dataclass
class Access:
    server: Server
    token: str | None = None
    # The file of the certificate to trust, for TLS.
    certificate: str | None = None

    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.server.address('HTTP')}"

    def trust(self) -> ssl.SSLContext | bool:
        return ssl.create_default_context(cafile=self.certificate) if self.certificate else True


@dataclass
class Answer:
    outputs: Tensors
    model: str
    version: str | None
    id: str


@dataclass
class Refused(Exception):
    # An HTTP status in digits, or the name of one of gRPC's.
    status: str
    message: str


def is_utf8(array: np.ndarray) -> bool:
    return array.dtype != object or all(text.decode(errors="replace").encode() == text for text in array.flat)


class Client(ABC):
    # The ways in which it can send a tensor. The first is its usual one.
    FORMS: tuple[str, ...]
    is_grpc = False
    reads_version = True

    def __init__(self, access: Access, form: str = "") -> None:
        self.access = access
        self.form = form or self.FORMS[0]
        self.library = self.connect()

    def __str__(self) -> str:
        return f"{type(self).__name__}, {self.form}"

    def status(self, http: int) -> str:
        return GRPC_STATUSES[http] if self.is_grpc else str(http)

    def infer(self, model: str, inputs: Tensors, outputs: tuple[str, ...] = (), version: str = "", id: str = "") -> Answer:
        with self.refusals():
            return self.send(model, inputs, outputs, version, id)

    def ask(self, question: str, *model: str) -> bool:
        """The question is is_server_live, is_server_ready or is_model_ready."""
        with self.refusals():
            return self.call(question, *model)

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def refusals(self) -> AbstractContextManager[None]:
        """Turn the library's errors into Refused."""

    @abstractmethod
    def can_carry(self, array: np.ndarray) -> bool:
        """False only where the library itself cannot write or read the array in this form."""

    @abstractmethod
    def send(self, model: str, inputs: Tensors, outputs: tuple[str, ...], version: str, id: str) -> Answer: ...

    @abstractmethod
    def call(self, method: str, *arguments: Any, **options: Any) -> Any: ...

    @abstractmethod
    def close(self) -> None: ...
