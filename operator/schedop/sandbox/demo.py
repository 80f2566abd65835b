"""Applies the bin-packing example and shows where Pods land, beside the default scheduler."""

import json
from collections import Counter
from pathlib import Path

from schedop.gojson.values import Object, dig
from schedop.problems.output import say
from schedop.sandbox.cluster import Sandbox

_PODS = 6


def example() -> Path:
    """Return the example's path, in the wheel or in a checkout."""
    packaged = Path(__file__).with_name("bin-packing.yaml")
    return packaged if packaged.exists() else Path(__file__).parents[3] / "examples" / packaged.name


def _pod(name: str, scheduler: str) -> Object:
    container = {
        "name": "app",
        "image": "registry.k8s.io/pause:3.10",
        "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
    }
    metadata = {"name": name, "labels": {"demo": scheduler}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"schedulerName": scheduler, "containers": [container]},
    }


def _placement(sandbox: Sandbox, scheduler: str) -> Counter[str]:
    def nodes() -> list[str]:
        pods = json.loads(sandbox.kubectl("get", "pods", f"--selector=demo={scheduler}", "--output=json"))["items"]
        return [dig(pod, "spec", "nodeName") for pod in pods]

    pods = [_pod(f"{scheduler}-{number}", scheduler) for number in range(_PODS)]
    sandbox.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
    sandbox.wait(f"{scheduler} to place its Pods", lambda: all(nodes()))
    return Counter(sorted(nodes()))


def run_demo(sandbox: Sandbox) -> None:
    def is_ready() -> bool:
        ready = '--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}'
        return sandbox.kubectl("get", "schedulerprofile/binpack", ready) == "True"

    say("Applying examples/bin-packing.yaml and waiting for its scheduler")
    sandbox.kubectl("apply", "-f", str(example()))
    sandbox.wait("the profile to be Ready", is_ready)
    table = sandbox.kubectl("get", "schedulerprofiles").splitlines()
    say("", *table, "", f"The same {_PODS} Pods under each scheduler:")
    for scheduler in ("default-scheduler", "binpack"):
        placed = ", ".join(f"{node}: {count}" for node, count in _placement(sandbox, scheduler).items())
        say(f"  {scheduler:18} {placed}")
