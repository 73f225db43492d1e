"""Check the folder deploy as far as is possible without a container.

usage: check_deploy.py [unittest's options]

The manifests are checked against the classes that the packages kserve and kubernetes generate from their schemas, which know
fields, types and what is required, but not the rules of KServe's webhooks. The Dockerfile's commands are run on a copy of the
checkout, and what they build is started with the runtime's arguments, on loopback.
"""

import json
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import unittest
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import kserve.models
import kubernetes.client
import yaml
from kubernetes.utils import parse_quantity

from inlay_server import FREE_PORT, PATIENCE, running

ROOT = Path(__file__).resolve().parent.parent
SCHEMAS = {("serving.kserve.io/v1alpha1", "ServingRuntime"): "V1alpha1ServingRuntime",
           ("serving.kserve.io/v1beta1", "InferenceService"): "V1beta1InferenceService"}
PLAIN_TYPES = {"str": str, "int": int, "bool": bool}
# The server's bound on the bodies in hand, at the default --max-body.
BODIES = 256 << 20


def read(name: str) -> str:
    return (ROOT / "deploy" / name).read_text()


def expect(value: Any, kind: type, path: str) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{path} must be {kind.__name__}, not {value!r}")
    return value


def build(value: Any, schema: str, path: str) -> Any:
    """Make the generated class. Unlike the packages' own readers, refuse a field that it lacks."""
    if schema == "object":
        return value
    if schema in PLAIN_TYPES:
        return expect(value, PLAIN_TYPES[schema], path)
    if items := re.fullmatch(r"[Ll]ist\[(.+)]", schema):
        return [build(item, items[1], f"{path}[{i}]") for i, item in enumerate(expect(value, list, path))]
    if values := re.fullmatch(r"[Dd]ict[(\[]str, ?(.+)[)\]]", schema):
        return {key: build(item, values[1], f"{path}.{key}") for key, item in expect(value, dict, path).items()}
    generated = getattr(kserve.models, schema, None) or getattr(kubernetes.client, schema)
    attributes = {field: attribute for attribute, field in generated.attribute_map.items()}
    arguments = {}
    for field, item in expect(value, dict, path).items():
        if field not in attributes:
            raise ValueError(f"{path} has no field {field}")
        arguments[attributes[field]] = build(item, generated.openapi_types[attributes[field]], f"{path}.{field}")
    return generated(**arguments)


def manifest(text: str) -> Any:
    document = yaml.safe_load(text)
    kind = document["apiVersion"], document["kind"]
    if kind not in SCHEMAS:
        raise ValueError(f"there is no kind {kind}")
    return build(document, SCHEMAS[kind], document["kind"])


def instructions(keyword: str) -> list[str]:
    return re.findall(rf"^{keyword} (.+)$", read("Dockerfile"), re.MULTILINE)


def left_out(folder: str, names: list[str]) -> list[str]:
    """Apply .dockerignore, whose patterns are a name at the top, or one at any depth after **/."""
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    in_force = [pattern.removeprefix("**/") for pattern in patterns if pattern.startswith("**/") or Path(folder) == ROOT]
    return [name for name in names if any(fnmatch(name, pattern) for pattern in in_force)]


def needs_a_loader(program: bytes) -> bool:
    """Look for PT_INTERP among the segments of a 64-bit ELF file."""
    start, size, count = struct.unpack_from("<Q14xHH", program, 32)
    return any(struct.unpack_from("<I", program, start + i * size) == (3,) for i in range(count))


class Deployment(unittest.TestCase):
    def setUp(self) -> None:
        self.runtime = manifest(read("runtime.yaml"))
        self.service = manifest(read("service.yaml"))
        [self.container] = self.runtime.spec.containers
        self.flags = dict(argument.split("=") for argument in self.container.args if "=" in argument)
        self.probes = [probe.http_get for probe in (self.container.startup_probe, self.container.readiness_probe, self.container.liveness_probe)]

    def test_a_wrong_manifest_fails(self) -> None:
        for name, right, wrong, complaint in [
            ("runtime.yaml", "protocolVersions", "protocolVersion", "spec has no field protocolVersion"),
            ("runtime.yaml", "path: /v2/health/live", "route: /", "livenessProbe.httpGet has no field route"),
            ("runtime.yaml", 'port: "8080"', "port: 8080", "must be str"),
            ("runtime.yaml", "- name: kserve-container", "-", "name"),
            ("runtime.yaml", "v1alpha1", "v1", "no kind"),
            ("service.yaml", "storageUri", "storage_uri", "model has no field storage_uri"),
            ("service.yaml", "minReplicas: 2", "minReplicas: true", "must be int"),
            ("service.yaml", 'modelFormat:\n        name: onnx\n        version: "1"', "", "model_format"),
        ]:
            with self.subTest(wrong), self.assertRaisesRegex(ValueError, complaint):
                manifest(read(name).replace(right, wrong))

    def test_the_service_fits_the_runtime(self) -> None:
        model, spec = self.service.spec.predictor.model, self.runtime.spec
        self.assertEqual(model.runtime, self.runtime.metadata.name)
        self.assertIn(model.protocol_version, spec.protocol_versions)
        self.assertIn((model.model_format.name, model.model_format.version), [(known.name, known.version) for known in spec.supported_model_formats])

    def test_the_ports_agree(self) -> None:
        ports = [self.flags["--http"].removeprefix(":"), self.container.ports[0].container_port, *instructions("EXPOSE"),
                 self.runtime.spec.annotations["prometheus.kserve.io/port"], *(probe.port for probe in self.probes)]
        self.assertEqual({int(port) for port in ports}, {8080})

    def test_the_limit_holds_runs_caches_and_bodies(self) -> None:
        [collector] = [variable.value for variable in self.container.env if variable.name == "GOMEMLIMIT"]
        soft_limit = parse_quantity(collector.removesuffix("B"))
        self.assertLess(2 * int(self.flags["--memory"]) + BODIES, soft_limit)
        self.assertLess(soft_limit, parse_quantity(self.container.resources.limits["memory"]))

    def test_what_the_dockerfile_builds_serves(self) -> None:
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        source = shutil.copytree(ROOT, scratch / "source", ignore=left_out)
        for command in instructions("RUN"):
            subprocess.run(command, shell=True, cwd=source, check=True)
        program = source / "inlay"
        self.assertFalse(needs_a_loader(program.read_bytes()))

        name = self.service.metadata.name
        layouts = [("model.onnx", self.container.args, name), ("exported.onnx", self.container.args, name),
                   ("other/1/model.onnx", self.container.args, name), ("own.onnx", json.loads(instructions("CMD")[0]), "own")]
        for i, (file, arguments, served_as) in enumerate(layouts):
            models = scratch / f"models{i}"
            (models / file).parent.mkdir(parents=True)
            shutil.copy(ROOT / "models/digits.onnx", models / file)
            changes = {"/mnt/models": str(models), "--http=:8080": f"--http={FREE_PORT}"}
            # Nothing may listen beyond loopback.
            self.assertEqual([argument for argument in arguments if argument.startswith(("--http", "--grpc"))], ["--http=:8080"])
            changed = [changes.get(argument, argument).replace("{{.Name}}", name) for argument in arguments]
            with self.subTest(file):
                self.check_serving([str(program), *changed], served_as)

    def check_serving(self, command: list[str], name: str) -> None:
        with running(command, {variable.name: variable.value for variable in self.container.env}) as server:
            for probe in self.probes:
                server.fetch(probe.path)
            self.assertEqual(json.loads(server.fetch(f"/v2/models/{name}"))["inputs"][0]["name"], "image")
            self.assertIn("inlay_runs", server.fetch(self.runtime.spec.annotations["prometheus.kserve.io/path"]))
            image = {"name": "image", "datatype": "FP32", "shape": [1, 1, 16, 16], "data": [0] * 256}
            [output] = json.loads(server.fetch(f"/v2/models/{name}/infer", json.dumps({"inputs": [image]}).encode()))["outputs"]
            self.assertAlmostEqual(sum(output["data"]), 1, places=5)
            server.process.send_signal(signal.SIGTERM)
            self.assertEqual(server.process.wait(PATIENCE), 0)


if __name__ == "__main__":
    unittest.main()
