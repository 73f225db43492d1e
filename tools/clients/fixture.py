"""The repository and the servers that the checks use."""

import os
import subprocess
import tempfile
import unittest
from contextlib import AbstractContextManager
from pathlib import Path

from clients import tiny_models
from clients.interface import Access
from inlay_server import FREE_PORT, Server, running

MAX_BODY = 8 << 20


class Served(unittest.TestCase):
    """The checks of a class share a server."""

    repository: Path
    server: Server

    @classmethod
    def setUpClass(cls) -> None:
        cls.repository = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        tiny_models.write_repository(cls.repository)
        cls.server = cls.enterClassContext(cls.serving(".", f"--max-body={MAX_BODY}", "--log-level=debug"))

    @classmethod
    def serving(cls, path: str, *flags: str) -> AbstractContextManager[Server]:
        addresses = ["--http", FREE_PORT, "--grpc", FREE_PORT]
        return running([os.environ["INLAY"], "serve", str(cls.repository / path), "--json", "--poll=0", *addresses, *flags])

    def serve_securely(self, path: str) -> tuple[Access, list[Access]]:
        """Start a server with TLS and a token. Return access with that token, and with none and a wrong one."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        certificate, key, token = (str(folder / name) for name in ("certificate.pem", "key.pem", "token"))
        Path(token).write_text("sesame\n")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=inlay",
                        "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key], check=True, capture_output=True)
        server = self.enterContext(self.serving(path, "--tls-cert", certificate, "--tls-key", key, "--token-file", token))
        return Access(server, "sesame", certificate), [Access(server, wrong, certificate) for wrong in (None, "barley")]
