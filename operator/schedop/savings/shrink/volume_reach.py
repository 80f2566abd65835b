"""Which nodes can reach each volume that holds data, whether or not a Pod uses that volume now."""

from collections import defaultdict
from collections.abc import Collection

from schedop.replay.state import ClusterState
from schedop.snapshot import kinds
from schedop.snapshot.fields.storage import VolumeObject
from schedop.snapshot.objects import HOST, Node
from schedop.snapshot.volumes import class_of, could_serve, hosts_of, unmet_for_volume, volume_name, waits_for_a_pod


class VolumeReach:
    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._by_host = {node.labels.get(HOST): node for node in state.nodes.values()}
        self._tied: dict[str, list[tuple[str, str]]] = defaultdict(list)
        # For each volume, the usable nodes that can reach it.
        self._sets: dict[str, set[str]] = {}
        claimed = set(map(volume_name, state.snapshot.of(kinds.CLAIM)))
        # The volume controller may bind such a claim to a free volume at any moment.
        binding = [
            claim
            for claim in state.snapshot.of(kinds.CLAIM)
            if not volume_name(claim) and not waits_for_a_pod(state.snapshot.find(kinds.STORAGE_CLASS, class_of(claim)))
        ]
        for volume in state.snapshot.of(kinds.VOLUME):
            is_used = "claimRef" in volume.get("spec", {}) or volume.get("status", {}).get("phase") == "Bound"
            if is_used or volume["metadata"]["name"] in claimed or any(could_serve(volume, claim) for claim in binding):
                self._add(volume)

    def tied_to(self, node: str) -> list[tuple[str, str]]:
        """Return each volume that only this node can reach, with the volume's claim."""
        return self._tied.get(node, [])

    def is_the_last(self, node: str, removed: Collection[str]) -> bool:
        """Return whether a volume would have no usable node left, if this node went too."""
        return any(
            node in nodes and all(name == node or name in removed for name in nodes) for nodes in self._sets.values()
        )

    def _add(self, volume: VolumeObject) -> None:
        spec, nodes = volume.get("spec", {}), self._state.nodes
        place = repr((spec.get("nodeAffinity"), volume["metadata"].get("labels")))
        if place in self._sets:
            return
        hosts = hosts_of(volume)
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
