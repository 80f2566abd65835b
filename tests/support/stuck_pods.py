"""Small seeded clusters, each with one Pod that up to two causes keep off some or all nodes."""

import random

from tests.support.generated import HOST, ZONE, container, lone_pod, node

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SUBJECT, DRIVER = "subject", "disk.example.com"


def among(key, values):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def term(app, key):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def thing(kind, name, namespaced=False, **fields):
    return {"kind": kind, "metadata": {"name": name} | ({"namespace": "default"} if namespaced else {}), **fields}


class Case:
    """Each cause is a method that gets the nodes which it should block."""

    def __init__(self, seed, minor, causes=None, first=None):
        self.dice = dice = random.Random(seed)
        self.nodes = [node(f"n{number}", 4, f"zone-{'abc'[number % 3]}") for number in range(dice.randint(2, 5))]
        self.pod = lone_pod(SUBJECT, labels={"app": "web", "pod-template-hash": "new"})
        self.spec, self.objects, self.terminating = self.pod["spec"], [], []
        known = [cause for cause in CAUSES if minor >= 34 or "device" not in cause]
        # The seeds take the causes in turn as their first cause, so that a short run meets each cause.
        others = dice.sample(known, dice.choice([0, 0, 1]))
        self.causes = causes or (
            [] if dice.random() < 0.08 else list(dict.fromkeys([first or known[seed % len(known)], *others]))
        )
        some = dice.sample(self.nodes, dice.randint(1, len(self.nodes) - 1))
        rest = [node for node in self.nodes if node not in some]
        shares = dice.choice([(self.nodes, self.nodes), (self.nodes, some), (self.nodes, rest), (some, rest)])
        for cause, blocked in zip(self.causes, (self.nodes, self.nodes) if causes else shares, strict=False):
            getattr(self, cause)(blocked)

    def everything(self):
        return [*self.nodes, *self.objects, self.pod]

    def _free(self, blocked):
        return [node for node in self.nodes if node not in blocked]

    def _on(self, home, app="other", **spec):
        found = lone_pod(f"{app}-{len(self.objects)}", labels={"app": app}, nodeName=home["metadata"]["name"], **spec)
        self.objects.append(found)
        return found

    def _zones_without(self, blocked):
        zones = [{host["metadata"]["labels"][ZONE] for host in group} for group in (self.nodes, blocked)]
        return sorted(zones[0] - zones[1]) or ["zone-x"]

    def _request(self, resource, size):
        self.spec["containers"][0]["resources"]["requests"][resource] = size

    def _affinity(self, kind):
        return self.spec.setdefault("affinity", {}).setdefault(kind, {})

    def _mount(self, name, spec=None):
        (spec or self.spec).setdefault("volumes", []).append(
            {"name": name, "persistentVolumeClaim": {"claimName": name}}
        )

    def _claim(self, name, mode="ReadWriteOnce", **spec):
        spec |= {"accessModes": [mode], "resources": {"requests": {"storage": "5Gi"}}}
        self.objects.append(thing("PersistentVolumeClaim", name, True, spec=spec))
        return self.objects[-1]

    def _volume(self, name, phase, mode="ReadWriteOnce", **spec):
        spec |= {"accessModes": [mode], "capacity": {"storage": "5Gi"}, "csi": {"driver": DRIVER, "volumeHandle": name}}
        self.objects.append(thing("PersistentVolume", name, spec=spec, status={"phase": phase}))
        return self.objects[-1]

    def _bound(self, name, mode="ReadWriteOnce", **spec):
        claim = self._claim(name, mode, volumeName=name)
        claim["metadata"]["annotations"], claim["status"] = (
            {"pv.kubernetes.io/bind-completed": "yes"},
            {"phase": "Bound"},
        )
        return self._volume(name, "Bound", mode, claimRef={"namespace": "default", "name": name}, **spec)

    def _class(self, name, provisioner=DRIVER, mode="WaitForFirstConsumer", **fields):
        self.objects.append(thing("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields))
        self._claim(name, storageClassName=name)
        self._mount(name)

    def taint(self, blocked, key="dedicated"):
        for host in blocked:
            host["spec"].setdefault("taints", []).append({"key": key, "value": "data", "effect": "NoSchedule"})

    def control_plane(self, blocked):
        self.taint(blocked, "node-role.kubernetes.io/control-plane")

    def cordon(self, blocked):
        for host in blocked:
            host["spec"]["unschedulable"] = True
            host["spec"].setdefault("taints", []).append(
                {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
            )

    def misspelt_selector(self, blocked):
        for host in self.nodes:
            host["metadata"]["labels"]["pool"] = "general" if host in blocked else "genral"
        self.spec.setdefault("nodeSelector", {})["pool"] = "genral"

    def selector(self, blocked):
        for host in self._free(blocked):
            host["metadata"]["labels"]["example.com/disk"] = "ssd"
        self.spec.setdefault("nodeSelector", {})["example.com/disk"] = "ssd"

    def node_affinity(self, blocked):
        self._affinity("nodeAffinity")[REQUIRED] = {"nodeSelectorTerms": [among(ZONE, self._zones_without(blocked))]}

    def cpu(self, blocked, **spec):
        self._request("cpu", self.dice.choice(["1500m", "2", "2500m"]))
        return [self._on(host, containers=[container(self.dice.choice(["2600m", "3"]))], **spec) for host in blocked]

    def init_container(self, blocked):
        self.spec["initContainers"] = [
            container("10m", "1Gi", "side", restartPolicy="Always"),
            container("10m", "6Gi", "init"),
        ]
        for host in blocked:
            self._on(host, containers=[container("10m", "11Gi")])

    def gpu(self, blocked):
        self.spec["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "2"}
        for host in self.nodes:
            host["status"]["allocatable"]["nvidia.com/gpu"] = str(self.dice.randint(0, 1) if host in blocked else 2)

    def pod_limit(self, blocked):
        for host in blocked:
            host["status"]["allocatable"]["pods"] = "2"
            self._on(host)
            self._on(host)

    def host_port(self, blocked):
        self.spec["containers"][0]["ports"] = [{"containerPort": 80}, {"containerPort": 443, "hostPort": 443}]
        for host in blocked:
            self._on(host, containers=[container(ports=[{"containerPort": 443, "hostPort": 443}])])

    def host_network(self, blocked):
        self.spec["containers"].append(container(name="proxy", ports=[{"containerPort": 53, "protocol": "UDP"}]))
        self.spec["hostNetwork"] = True
        for host in blocked:
            self._on(host, hostNetwork=True, containers=[container(ports=[{"containerPort": 53, "protocol": "UDP"}])])

    def _spread(self, key, **fields):
        constraint = term("web", key) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} | fields
        self.spec.setdefault("topologySpreadConstraints", []).append(constraint)

    def spread(self, blocked):
        """An empty node with a taint keeps the smallest domain's count at zero."""
        self._spread(HOST)
        self.objects.append(node("empty", 4, "zone-a", taints=[{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]))
        for host in blocked:
            self._on(host, "web")

    def few_domains(self, blocked):
        self._spread(ZONE, minDomains=5)
        for host in blocked:
            self._on(host, "web")

    def no_topology_label(self, blocked):
        self._spread("example.com/rack")
        for host in self._free(blocked):
            host["metadata"]["labels"]["example.com/rack"] = "one"

    def pod_affinity(self, blocked):
        self._affinity("podAffinity")[REQUIRED] = [term("cache", HOST)]
        for host in self._free(blocked):
            self._on(host, "cache")

    def anti_affinity(self, blocked):
        self._affinity("podAntiAffinity")[REQUIRED] = [term("noisy", self.dice.choice([HOST, ZONE]))]
        for host in blocked:
            self._on(host, "noisy")

    def others_anti_affinity(self, blocked):
        for host in blocked:
            self._on(host, affinity={"podAntiAffinity": {REQUIRED: [term("web", HOST)]}})

    def gate(self, _):
        self.spec["schedulingGates"] = [{"name": "example.com/queue"}]

    def preemption(self, blocked):
        self.cpu(blocked)
        self.spec["priorityClassName"] = "high"

    def no_preemption(self, blocked):
        self.cpu(blocked)
        self.spec["priorityClassName"] = "polite"

    def terminating_pod(self, blocked):
        for filler in self.cpu(blocked):
            filler["metadata"]["finalizers"] = ["example.com/hold"]
            self.terminating.append(filler["metadata"]["name"])

    def nominated_pod(self, blocked):
        """A more urgent Pod waits for a terminating Pod, and the rest of that node's memory is kept for it."""
        self._request("memory", "2Gi")
        for host in blocked:
            name, ending = host["metadata"]["name"], self._on(host, containers=[container("1m", "2Gi")])
            ending["metadata"]["finalizers"] = ["example.com/hold"]
            self.terminating.append(ending["metadata"]["name"])
            spec = {
                "priorityClassName": "patient",
                "nodeSelector": {HOST: name},
                "tolerations": [{"operator": "Exists"}],
            }
            rival = lone_pod(f"rival-{name}", containers=[container("1m", "15Gi")], **spec)
            self.objects.append(rival | {"status": {"nominatedNodeName": name}})

    def missing_claim(self, _):
        self._mount("database")
        if self.dice.random() < 0.5:
            self._bound("databases")

    def missing_class(self, _):
        self._claim("classless", storageClassName="gone")
        self._mount("classless")

    def unprovisioned_claim(self, _):
        self._class("immediate", mode="Immediate")

    def zonal_volume(self, blocked):
        self._bound(
            "zonal", nodeAffinity={"required": {"nodeSelectorTerms": [among(ZONE, self._zones_without(blocked))]}}
        )
        self._mount("zonal")

    def labelled_volume(self, blocked):
        self._bound("labelled")["metadata"]["labels"] = {ZONE: "__".join(self._zones_without(blocked))}
        self._mount("labelled")

    def local_volume(self, blocked):
        self._class("local", "kubernetes.io/no-provisioner")
        for name in (host["metadata"]["name"] for host in self._free(blocked)):
            affinity = {"required": {"nodeSelectorTerms": [among(HOST, [name])]}}
            self._volume(f"local-{name}", "Available", storageClassName="local", nodeAffinity=affinity)

    def class_topology(self, blocked):
        allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": self._zones_without(blocked)}]}]
        self._class("regional", allowedTopologies=allowed)

    def storage_capacity(self, blocked):
        self._class("lvm", "lvm.example.com")
        self.objects.append(thing("CSIDriver", "lvm.example.com", spec={"storageCapacity": True}))
        for host in self.nodes:
            name, size = host["metadata"]["name"], "1Gi" if host in blocked else "9Gi"
            fields = {"storageClassName": "lvm", "capacity": size, "nodeTopology": {"matchLabels": {HOST: name}}}
            self.objects.append(thing("CSIStorageCapacity", name, True, **fields))

    def single_pod_claim(self, blocked):
        self._bound("single", "ReadWriteOncePod")
        self._mount("single")
        self._mount("single", self._on(blocked[0])["spec"])

    def shared_disk(self, blocked):
        disk = {"name": "disk", "iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2001-04.com.example:a", "lun": 0}}
        self.spec.setdefault("volumes", []).append(disk)
        for host in blocked:
            self._on(host, volumes=[disk])

    def volume_limit(self, blocked):
        self._bound("limited")
        self._mount("limited")
        for host in blocked:
            name = host["metadata"]["name"]
            driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": 1}}
            self.objects.append(thing("CSINode", name, spec={"drivers": [driver]}))
            self._bound(f"of-{name}")
            self._mount(f"of-{name}", self._on(host)["spec"])

    def missing_device_claim(self, _):
        self.spec.setdefault("resourceClaims", []).append({"name": "gone", "resourceClaimName": "gone"})

    def too_few_devices(self, blocked):
        self.spec.setdefault("resourceClaims", []).append({"name": "gpus", "resourceClaimName": "gpus"})
        self.spec["containers"][0]["resources"]["claims"] = [{"name": "gpus"}]
        large = [{"cel": {"expression": "device.attributes['gpu.example.com'].large"}}]
        request = {"name": "gpus", "exactly": {"deviceClassName": "gpu", "count": 2, "selectors": large}}
        self.objects.append(thing("DeviceClass", "gpu", spec={}))
        self.objects.append(thing("ResourceClaim", "gpus", True, spec={"devices": {"requests": [request]}}))
        for host in self.nodes:
            name, sizes = host["metadata"]["name"], [True, host not in blocked]
            devices = [{"name": f"gpu-{n}", "attributes": {"large": {"bool": size}}} for n, size in enumerate(sizes)]
            pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
            spec = {"driver": "gpu.example.com", "nodeName": name, "pool": pool, "devices": devices}
            self.objects.append(thing("ResourceSlice", name, spec=spec))


CAUSES = [name for name in vars(Case) if not name.startswith("_") and name != "everything"]
PRIORITY_CLASSES = [
    thing("PriorityClass", "high", value=100),
    thing("PriorityClass", "polite", value=100, preemptionPolicy="Never"),
    thing("PriorityClass", "patient", value=200, preemptionPolicy="Never"),
]
