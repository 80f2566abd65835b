"""Alibaba's GPU cluster trace v2023 as Kubernetes objects: whole GPUs, the files' order, no departures, no GPU models.

The trace is from Weng et al., "Beware of Fragmentation", USENIX ATC 2023, and is not part of this project.
"""

import csv
import gzip
import itertools

from tests.support.generated import HOST, TYPE, lone_pod


def rows(folder, name):
    [file] = folder.glob(f"{name}.csv*")
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt") as stream:
        return list(csv.DictReader(stream))


def sizes(row, gpus):
    return {"cpu": int(row["cpu_milli"]), "memory": int(row["memory_mib"]), "nvidia.com/gpu": int(row[gpus])}


def quantities(size):
    units = {"cpu": "m", "memory": "Mi", "nvidia.com/gpu": ""}
    return {name: f"{amount}{units[name]}" for name, amount in size.items() if amount}


def first_half(folder, step=1):
    """Every `step`-th node and Pod, and the fewest nodes that have as much of each resource as those Pods ask for."""
    nodes, pods = rows(folder, "openb_node_list_all_node")[::step], rows(folder, "openb_pod_list_default")[::step]
    offered = {row["sn"]: sizes(row, "gpu") for row in nodes}
    asked = {row["name"]: sizes(row, "num_gpu") for row in pods[: len(pods) // 2]}
    objects = [
        lone_pod(name, containers=[{"resources": {"requests": quantities(size)}}]) for name, size in asked.items()
    ]
    for name, size in offered.items():
        labels = {
            HOST: name,
            TYPE: "c{}-m{}-g{}".format(size["cpu"] // 1000, size["memory"] // 1024, size["nvidia.com/gpu"]),
        }
        labels["nvidia.com/gpu.count"] = str(size["nvidia.com/gpu"])
        objects.append(
            {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": quantities(size)}}
        )

    def fewest_for(resource):
        demand = sum(size[resource] for size in asked.values())
        supplies = itertools.accumulate(sorted((size[resource] for size in offered.values()), reverse=True))
        return next(count for count, supply in enumerate(supplies, 1) if supply >= demand)

    return objects, max(map(fewest_for, ("cpu", "memory", "nvidia.com/gpu")))
