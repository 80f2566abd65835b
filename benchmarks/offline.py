"""The offline engine, beside the real binary and beside Python's own start-up."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from schedop.controlplane import binaries
from schedop.gojson.yaml_reader import read_documents
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from tools.reference import HEADER, workspace

EXAMPLES = Path(__file__).parent.parent / "examples"
NAMES = ["bin-packing", "gpu-bin-packing", "zone-spreading", "several-profiles", "extender-sidecar"]
ROUNDS = 30


def medians(*jobs):
    """Return each job's median time in milliseconds. The jobs take turns, so that a busy moment slows them all."""
    times = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) * 1000 for taken in times]


def command(*words, **options):
    return lambda: subprocess.run(words, check=True, capture_output=True, **options)


def per_config():
    specs = [read_documents((EXAMPLES / f"{name}.yaml").read_bytes())[0].value["spec"] for name in NAMES]
    binary, repeats = binaries.server("kube-scheduler"), 10

    def ours():
        for spec in specs * repeats:
            Revision.render(validate_spec("bench", spec, Release(1, binaries.NEWEST)))

    with workspace() as folder:
        for name, spec in zip(NAMES, specs, strict=True):
            (folder / name).write_text(
                json.dumps(HEADER | spec["config"] | {"clientConnection": {"kubeconfig": "kubeconfig"}})
            )
        runs = [
            command(binary, f"--config={name}", "--secure-port=0", "--write-config-to=out", cwd=folder)
            for name in NAMES
        ]
        engine, real = medians(ours, lambda: [run() for run in runs])
    engine, real = engine / len(specs) / repeats, real / len(specs)
    print(
        f"validate and render: {engine:.2f} ms; --write-config-to: {real:.1f} ms; {real / engine:.0f} times as fast (target: 30)"
    )


def start_up():
    validate = command(Path(sys.executable).with_name("schedop"), "validate", EXAMPLES / "bin-packing.yaml")
    ours, floor = medians(validate, command(sys.executable, "-c", "import pydantic, yaml"))
    print(
        f"schedop validate: {ours:.0f} ms; importing pydantic and yaml: {floor:.0f} ms (target: {2 * floor + 100:.0f} ms)"
    )


if __name__ == "__main__":
    per_config()
    start_up()
