"""Which values count as a typo of another value, and which do not."""

import pytest

from schedop.gojson.gotypes import amount
from schedop.why.slips import is_slip, meant_label, meant_quantity

SLIPS = (
    "linx linux, Linux linux, bin-pack binpack, genral general, wweb web, lniux linux, genaral general, a-spto a-spot"
)
OTHERS = (
    "arm64 amd64, prod nonprod, m6i.large m6a.large, large xlarge, gpu-pool cpu-pool, zone-a zone-b, poola poolb, "
    "prod prod2, east west, web web, db dbs, test best, a-linx b-linux, linx-a linux, gnral general, lnuix linux"
)


@pytest.mark.parametrize("pair", [*SLIPS.split(", "), *OTHERS.split(", ")])
def test_names(pair):
    assert is_slip(*pair.split()) == (pair in SLIPS.split(", "))


SPOT, ZONE, GROUP = "eks.amazonaws.com/capacityType", "topology.kubernetes.io/zone", "eks.amazonaws.com/nodegroup"
KNOWN = {SPOT: {"SPOT", "ON_DEMAND"}, ZONE: {"a"}, GROUP: {"web"}, "disktype": {"ssd"}}


@pytest.mark.parametrize(
    ("label", "meant"),
    [
        (("karpenter.sh/capacity-type", "spot"), (SPOT, "SPOT")),
        (("karpenter.sh/capacity-type", "on-demand"), (SPOT, "ON_DEMAND")),
        (("karpenter.sh/capacity-type", "reserved"), None),
        ((SPOT, "spot"), (SPOT, "SPOT")),
        (("karpenter.sh/nodepool", "web"), (GROUP, "web")),
        (("karpenter.sh/nodepool", "db"), None),
        (("failure-domain.beta.kubernetes.io/zone", "a"), (ZONE, "a")),
        (("zone", "a"), (ZONE, "a")),
        (("disk-type", "ssd"), ("disktype", "ssd")),
        (("disktype", "hdd"), None),
        (("team", "web"), None),
    ],
)
def test_labels(label, meant):
    assert meant_label(*label, KNOWN) == meant


@pytest.mark.parametrize(
    ("resource", "typed", "largest", "cores", "meant"),
    [
        ("memory", "512Gi", "32Gi", 1, "512Mi"),
        ("memory", "100G", "50G", 1, "100M"),
        ("memory", "99Gi", "32Gi", 1, None),
        ("memory", "128Gi", "65Gi", 1, None),
        ("memory", "128Gi", "32Gi", 2, None),
        ("memory", "900000Mi", "32Gi", 1, None),
        ("ephemeral-storage", "512Gi", "32Gi", 1, None),
        ("cpu", "500", "8", 500, "500m"),
        ("cpu", "512Mi", "8", 1, "512m"),
        ("cpu", "64", "8", 64, None),
        ("cpu", "100.5", "8", 100, None),
    ],
)
def test_units(resource, typed, largest, cores, meant):
    assert meant_quantity(resource, typed, amount(largest), cores) == meant
