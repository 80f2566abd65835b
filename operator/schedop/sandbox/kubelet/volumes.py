"""A Pod's ConfigMap and Secret volumes, as folders."""

import base64
from pathlib import Path
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at, map_at


class MissingVolumeError(Exception):
    """A volume cannot be mounted. The message is worded as a kubelet would word it."""


class VolumeSource(NamedTuple):
    volume: str
    kind: str
    name: str
    is_optional: bool
    # Each key's path. Empty for all keys under their own names.
    paths: dict[str, str]


def volume_sources(pod: Object) -> list[VolumeSource]:
    """Return the volumes that some container mounts. A kubelet sets up only those volumes."""
    containers = [*list_at(pod, "spec", "initContainers"), *pod["spec"]["containers"]]
    mounted = {mount["name"] for container in containers for mount in list_at(container, "volumeMounts")}
    sources = []
    for volume in list_at(pod, "spec", "volumes"):
        for field, name_field in (("configMap", "name"), ("secret", "secretName")):
            if field in volume and volume["name"] in mounted:
                given = volume[field]
                paths = {item["key"]: item["path"] for item in list_at(given, "items")}
                is_optional = given.get("optional", False)
                sources.append(VolumeSource(volume["name"], field.lower(), given[name_field], is_optional, paths))
    return sources


class AccountSources(NamedTuple):
    """Where a container's token and the server's certificate come from."""

    # Empty for the API server itself.
    audience: str
    # The ConfigMap with the key ca.crt.
    authority: str


def account_sources(pod: Object, container: Object) -> AccountSources:
    mounted = [
        mount["name"] for mount in list_at(container, "volumeMounts") if mount["mountPath"] == names.ACCOUNT_FOLDER
    ]
    volumes = [volume for volume in list_at(pod, "spec", "volumes") if volume["name"] in mounted]
    by_kind = {
        kind: fields for source in list_at(volumes, 0, "projected", "sources") for kind, fields in source.items()
    }
    return AccountSources(
        dig(by_kind, "serviceAccountToken", "audience") or "", dig(by_kind, "configMap", "name") or ""
    )


def write_volume(source: VolumeSource, found: Object, folder: Path) -> None:
    """Write a volume's files. `found` is the ConfigMap or Secret, and is empty if that object is missing."""
    texts, encoded = ("data", "binaryData") if source.kind == "configmap" else ("stringData", "data")
    contents = {key: text.encode() for key, text in map_at(found, texts).items()}
    contents |= {key: base64.b64decode(text) for key, text in map_at(found, encoded).items()}
    failed = f'MountVolume.SetUp failed for volume "{source.volume}" : '
    if not found and not source.is_optional:
        raise MissingVolumeError(f'{failed}{source.kind} "{source.name}" not found')
    folder.mkdir(parents=True, exist_ok=True)
    for key, path in (source.paths or {key: key for key in contents}).items():
        if key in contents:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(contents[key])
        elif not source.is_optional:
            raise MissingVolumeError(f"{failed}references non-existent {source.kind} key: {key}")
