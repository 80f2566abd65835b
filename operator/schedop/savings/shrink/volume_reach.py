"""Which nodes can reach each volume that holds data, whether or not a Pod uses that volume now."""

from collections import defaultdict
from collections.abc import Collection

from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.fields.storage import VolumeObject
from schedop.snapshot.objects import HOST, Node
from schedop.snapshot.volumes import unmet_for_volume, volume_name


class VolumeReach:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._by_host = {node.labels.get(HOST): node for node in state.nodes.values()}
        self._tied: dict[str, list[tuple[str, str]]] = defaultdict(list)
        # Each is the usable nodes that can reach some volume.
        self._sets: dict[str, set[str]] = {}
        claimed = set(map(volume_name, state.snapshot.of(kinds.CLAIM)))
        for volume in state.snapshot.of(kinds.VOLUME):
            is_used = "claimRef" in volume.get("spec", {}) or volume.get("status", {}).get("phase") == "Bound"
            if is_used or volume["metadata"]["name"] in claimed:
                self._add(volume)

    def tied_to(self, node: str) -> list[tuple[str, str]]:
        """Return each volume that only this node can reach, with the volume's claim."""
        return self._tied.get(node, [])

    def is_the_last(self, node: str, removed: Collection[str]) -> bool:
        """Return whether a volume would have no usable node left, if this node went too."""
        return any(
            node in nodes and all(each == node or each in removed for each in nodes) for nodes in self._sets.values()
        )

    def _add(self, volume: VolumeObject) -> None:
        spec, nodes = volume.get("spec", {}), self._state.nodes
        place = repr((spec.get("nodeAffinity"), volume["metadata"].get("labels")))
        if place in self._sets:
            return
        hosts = _hosts_of(volume)
        # Trying every node for each of thousands of local volumes would be slow.
        tried = [self._by_host[host] for host in hosts if host in self._by_host] if hosts else nodes.values()
        reaching = [node for node in tried if not unmet_for_volume(volume, node)]
        if len(reaching) > 1 and not hosts:
            self._sets[place] = {node.name for node in reaching if node.is_usable} or {node.name for node in reaching}
        else:
            self._tie(volume, reaching)

    def _tie(self, volume: VolumeObject, nodes: list[Node]) -> None:
        """Tie a volume to nodes. A volume that names several nodes may keep a copy of its data on each."""
        claim = volume.get("spec", {}).get("claimRef", {})
        for node in nodes:
            detail = f"claim {claim.get('namespace')}/{claim.get('name')}" if claim else ""
            self._tied[node.name].append((f"PersistentVolume/{volume['metadata']['name']}", detail))


def _hosts_of(volume: VolumeObject) -> list[str]:
    """Return the host names to which each term of a volume's node affinity is limited, or none if a term is not."""
    hosts = []
    for term in volume.get("spec", {}).get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", []):
        own = [each for each in term.get("matchExpressions", []) if (each["key"], each["operator"]) == (HOST, "In")]
        if not own:
            return []
        hosts += own[0].get("values", [])
    return hosts
