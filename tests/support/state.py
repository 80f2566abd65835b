"""What two runs must have in common, whatever happened on the way."""

import time

from schedop.gojson.values import dig
from tests.support.harness import CHILDREN, eventually


def state_of(cluster, name):
    status = cluster.get("schedprof", name)["status"]
    live = cluster.owned("deployments,services,poddisruptionbudgets,configmaps,replicasets", name)

    def of(kind):
        return sorted((item for item in live if item["kind"] == kind), key=lambda item: item["metadata"]["name"])

    # Which unused ConfigMaps remain differs between runs, but a ReplicaSet must name each of them.
    in_use = {dig(status, key, "configMap") for key in ("current", "target")}
    spent = {
        dig(replica_set, "spec", "template", "spec", "volumes", 0, "configMap", "name")
        for replica_set in of("ReplicaSet")
    } - in_use
    return {
        "status": status
        | {
            "observedGeneration": 0,
            "operatorState": status["operatorState"] | {"downSince": bool(status["operatorState"].get("downSince"))},
            "conditions": [(c["type"], c["status"], c["reason"]) for c in status["conditions"]],
        },
        "specs": [item["spec"] for kind in ("Deployment", "Service", "PodDisruptionBudget") for item in of(kind)],
        "configs": {
            config_map["metadata"]["name"]: config_map["data"]
            for config_map in of("ConfigMap")
            if config_map["metadata"]["name"] not in spent
        },
        "revisions": sorted(revision["data"]["json"] for revision in cluster.active_revisions(name)),
        "trials": cluster.trial_objects(name),
        "scales": sorted(
            replica_set["spec"]["replicas"] for replica_set in of("ReplicaSet") if replica_set["spec"]["replicas"]
        ),
    }


def come_to_rest(proxy, quiet=2):
    """Returns once the operator has written nothing for a while, and fails if it never stops."""

    def is_quiet():
        before = len(proxy.writes)
        time.sleep(quiet)
        return len(proxy.writes) == before

    eventually(is_quiet, seconds=40)


def undisturbed(cluster, proxy, name, stages):
    """Return the state after each (spec, reason) of `stages`, and delete the profile again."""
    states = []
    for spec, reason in stages:
        cluster.settle(name, spec, reason)
        come_to_rest(proxy)
        states.append(state_of(cluster, name))
    cluster.delete(name)
    eventually(lambda: not cluster.owned(f"{CHILDREN},pods", name))
    return states


def reaches(cluster, name, wanted, seconds=120, meanwhile=lambda: None):
    deadline = time.monotonic() + seconds
    while (
        state := state_of(cluster, name) if "conditions" in cluster.get("schedprof", name)["status"] else None
    ) != wanted:
        assert time.monotonic() < deadline or state == wanted
        meanwhile()
        time.sleep(0.3)
