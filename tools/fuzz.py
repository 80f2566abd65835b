"""Fuzzes the parsers that we wrote, with atheris: `make fuzz`. What it finds belongs in a unit test."""

import json
import shlex
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from schedop.api.defaults import NO_DEFAULTS
from schedop.files.check import InputCheck
from schedop.files.sources import Source
from schedop.gojson import gotypes
from schedop.gojson.values import whole_numbers
from schedop.gojson.yaml_reader import YamlError, read_documents
from schedop.gojson.yaml_writer import to_yaml
from schedop.kubeclient.proxies import proxy_for
from schedop.migrate.migration import Migration
from schedop.problems.errors import InputError
from schedop.problems.text import safe, show
from schedop.resources.refusals import refusal_problems, security_problems
from schedop.resources.revision import Revision
from schedop.schedulers.crash_logs import last_error
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec

ROOT = Path(__file__).parent.parent
REVISION = Revision.render(validate_spec("p", {"workload": {"podTemplate": {"spec": {"containers": [{"name": "a"}]}}}}))


def yaml_file(data: bytes) -> None:
    with suppress(YamlError):
        for document in read_documents(data):
            if isinstance(document.value, dict):
                for checked in InputCheck(
                    [Source("f", document.value, document, [])], "kube-scheduler", None, NO_DEFAULTS
                ).checked:
                    list(checked.problem_lines())


def yaml_round_trip(data: bytes) -> None:
    try:
        values = [document.value for document in read_documents(data)]
    except YamlError:
        return
    written = to_yaml({"all": values})
    assert read_documents(written.encode())[0].value == {"all": whole_numbers(json.loads(json.dumps(values)))}


def go_values(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(ValueError):
        count = gotypes.nanoseconds(text)
        assert gotypes.nanoseconds(gotypes.duration_text(count)) == count
    with suppress(ValueError):
        gotypes.canonical_quantity(text)
    if gotypes.is_float(text):
        float(text)
    Release.parse(text)


def output(data: bytes) -> None:
    text = data.decode(errors="replace")
    assert safe(text).isprintable()
    assert show(text).isprintable()
    last_error(text, "logs")


def refusals(data: bytes) -> None:
    text = data.decode(errors="replace")
    causes = [{"field": f"spec.template.{text}", "message": text}]
    status = {"code": 400, "message": f"cannot be handled as a Deployment: {text}", "details": {"causes": causes}}
    refusal_problems(status, REVISION)
    list(security_problems([f'would violate PodSecurity "r": {text}'], REVISION))


def no_proxy(data: bytes) -> None:
    variables = {"HTTPS_PROXY": "http://proxy.invalid", "NO_PROXY": data.decode(errors="replace")}
    proxy_for("https://10.0.0.1:6443", None, variables)


def old_flags(data: bytes) -> None:
    try:
        words = shlex.split(data.decode(errors="replace"))
    except ValueError:
        return
    with suppress(InputError):
        Migration([], words, "new", None, lambda file: []).run()


TARGETS = [yaml_file, yaml_round_trip, go_values, output, refusals, no_proxy, old_flags]
SEEDS = {
    go_values: ["1h2m3.5s", "1.5e3", "500Mi", "v1.34.3-eks+1", "infinity"],
    output: ["https://u:p@h/?a=b --token=c", "E0101 00:00:00.0 1 a.go:1] bad\npanic: x"],
    refusals: ['spec.containers[0].env[1].name unknown field "spec.template.spec.a"', 'a (container "a" must set b)'],
    no_proxy: ["10.0.0.0/8,.example.com,[::1]:80,*"],
    old_flags: ["--algorithm-provider=ClusterAutoscalerProvider --kube-api-qps 5 -v=2 --feature-gates=A=true"],
}


def run_one(data: bytes) -> None:
    """The first byte chooses the target."""
    if data:
        TARGETS[data[0] % len(TARGETS)](data[1:])


def main() -> None:
    import atheris

    examples = [file.read_text() for file in ROOT.glob("examples/*.yaml")]
    with tempfile.TemporaryDirectory() as corpus:
        for number, target in enumerate(TARGETS):
            for index, seed in enumerate(SEEDS.get(target, examples)):
                Path(corpus, f"{number}-{index}").write_bytes(bytes([number]) + seed.encode())
        atheris.instrument_all()
        atheris.Setup([*sys.argv, "-timeout=10", corpus], run_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
