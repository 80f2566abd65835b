"""Holds `schedop what-if` to the real API server, controllers and scheduler. `make what-if-differential` runs it.

`what-if` answers first, and then the change is really made. Where the two differ, `what-if` is asked with other seeds.
If its own answers differ, the scheduler's ties or the order of the Pods decide, and the case counts apart.
"""

import argparse
import copy
import json
import sys
from collections import Counter
from typing import NamedTuple

from tests.support.generated import HOST, ZONE
from tests.support.offline import schedop
from tests.support.real_cluster import key_of, real_cluster
from tests.support.untidy import Untidy


class Outcome(NamedTuple):
    pending: Counter
    stuck_drains: set
    failed_jobs: set


def scale(untidy, cluster):
    chosen = untidy.dice.choice([workload for workload in untidy.workloads if "replicas" in workload["spec"]])
    kind, name, replicas = chosen["kind"], chosen["metadata"]["name"], untidy.dice.choice([2, 6, 9, 14])
    return [f"--scale={kind}/{name}={replicas}"], lambda: cluster.patch(kind, name, {"spec": {"replicas": replicas}})


def _applied(found, cluster):
    file = cluster.plane.folder / "manifest.json"
    file.write_text(json.dumps(found))

    def apply():
        cluster.plane.kubectl("replace" if found["metadata"]["name"] != "new" else "create", "-f", str(file))

    return ["-f", file], apply


def create(untidy, cluster):
    found = untidy.dice.choice([untidy.deployment, untidy.stateful_set, untidy.job, untidy.daemon_set])("new")
    first = found["spec"]["template"]["spec"]["containers"][0]
    first["resources"] = untidy.dice.choice([{}, {"limits": {"cpu": "2"}}, {"requests": {"cpu": "3"}}])
    found["spec"] |= {key: untidy.dice.randint(3, 7) for key in ("replicas", "parallelism") if key in found["spec"]}
    return _applied(found, cluster)


def update(untidy, cluster):
    found = copy.deepcopy(untidy.dice.choice([workload for workload in untidy.workloads if workload["kind"] != "Job"]))
    first = found["spec"]["template"]["spec"]["containers"][0]
    first["image"] += "-next"
    first["resources"]["requests"] |= untidy.dice.choice([{}, {}, {"cpu": "3"}, {"cpu": "9"}])
    return _applied(found, cluster)


def _some_nodes(untidy):
    key = untidy.dice.choice([ZONE, ZONE, HOST])
    value = untidy.dice.choice(untidy.nodes)["metadata"]["labels"][key]
    return f"{key}={value}", sorted(
        node["metadata"]["name"] for node in untidy.nodes if node["metadata"]["labels"][key] == value
    )


def lose(untidy, cluster):
    selector, names = _some_nodes(untidy)
    return [f"--lose={selector}"], lambda: cluster.lose(names)


def drain(untidy, cluster):
    selector, names = _some_nodes(untidy)
    return [f"--drain={selector}"], lambda: cluster.drain(names)


def add_and_scale(untidy, cluster):
    like, (flags, then) = untidy.dice.choice(untidy.nodes), scale(untidy, cluster)

    def add():
        for name in ("added-0", "added-1"):
            cluster.create(like | {"metadata": {"name": name, "labels": like["metadata"]["labels"] | {HOST: name}}})
        cluster.settle()
        then()

    return [f"--add-nodes={like['metadata']['name']}=2", *flags], add


CHANGES = (scale, create, update, lose, drain, add_and_scale)


def predicted(flags):
    done = schedop("what-if", *flags, "-o", "json")
    assert done.code in (0, 1), done.err + done.out
    answer, pending = json.loads(done.out), Counter()
    for entry in (*answer["pending"], *answer["pendingBefore"]):
        pending[entry["workload"]] += entry["pods"]
    blocked = [
        {entry["workload"] for entry in answer["blocked"] if entry["kind"] == kind} for kind in ("drain", "jobFails")
    ]
    return Outcome(pending, *blocked), bool(answer["atRisk"])


def real(cluster, staying):
    """Return the real cluster's outcome. A lost Pod counts as pending if its controller does not replace that Pod."""
    failed, lost = (
        cluster.failed_jobs(),
        [key_of(found) for found in cluster.items("Pod") if found["spec"].get("nodeName") in cluster.lost],
    )
    stranded = Counter(key for key in lost if "/StatefulSet/" in key or key in failed)
    return Outcome(cluster.unplaced() + stranded, set(map(key_of, staying or ())), failed)


def jobs_are_complete(cluster):
    """A Job waits ten seconds before it replaces a Pod."""
    jobs = (job for job in cluster.items("Job") if not job["status"].get("conditions"))
    return all(job["status"].get("active", 0) == job["spec"]["parallelism"] for job in jobs)


def run_case(cluster, seed, counts):
    """Return the disagreement, if there is any."""
    untidy, change = Untidy(seed), CHANGES[seed % len(CHANGES)]
    cluster.build(untidy)
    file = cluster.plane.folder / "snapshot.json"
    file.write_text(schedop("snapshot", "--kubeconfig", cluster.plane.kubeconfig).out)
    flags, make = change(untidy, cluster)
    flags += ["-n", untidy.namespace]
    expected, is_at_risk = predicted([*flags, "--kubeconfig", cluster.plane.kubeconfig])
    staying = make()
    cluster.settle(lambda: real(cluster, staying) == expected and jobs_are_complete(cluster), patience=25)
    found = real(cluster, staying)
    counts.update(cases=1, harmful=any(found), same=found == expected)
    if found == expected:
        return None
    if is_at_risk or any(
        predicted([*flags, "--snapshot", file, f"--seed={other}"])[0] != expected for other in range(2, 12)
    ):
        counts.update(ties=1)
        return None
    counts.update(disagreements=1)
    return f"{change.__name__} {flags}: what-if says {expected}, and the cluster has {found}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+", help="a range: START STOP [STEP]")
    counts = Counter(disagreements=0, ties=0)
    seeds = range(*parser.parse_args().seeds)
    with real_cluster() as cluster:
        for seed in seeds:
            if text := run_case(cluster, seed, counts):
                print(f"seed {seed}, {text}", file=sys.stderr, flush=True)
    print(json.dumps({key: int(count) for key, count in counts.items()}))
    sys.exit(bool(counts["disagreements"]))
