"""Keeps a webhook's Secret, its configurations and this replica's TLS in step. Of two replicas' writes, one wins."""

import asyncio
import logging
import ssl
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import Meta
from schedop.kubeclient.store import Store
from schedop.serving.certificates import KeyPair, as_bundle, as_data, pairs_in, renewed, to_serve

_ROUND_SECONDS, _AFTER_A_FAILURE_SECONDS = 0.5, 5
log = logging.getLogger(__name__)


class _CachedObject(NamedTuple):
    meta: Meta
    group: str
    body: Object
    pairs: list[KeyPair]


def _cached_object(found: Object, before: _CachedObject | None) -> _CachedObject:
    return _CachedObject(Meta.of(found), "", found, pairs_in(map_at(found, "data")))


def _only(kind: Kind, name: str) -> Store[_CachedObject]:
    """Return a store for one object. A right that is limited by resourceNames covers a watch with this selector."""
    return Store(kind.only(name), _cached_object)


def _configuration(kind: str, name: str) -> Store[_CachedObject]:
    return _only(Kind(kind, "admissionregistration.k8s.io", "v1", f"{kind.lower()}s"), name)


class CertificateRotator:
    def __init__(self, client: Client, name: str, configurations: Mapping[str, str], lifetime: float) -> None:
        """Prepare the rotation.

        `name` is that of the Service and the Secret, and `configurations` has each configuration's name by its kind.
        """
        self._client, self._name, self._lifetime = client, name, lifetime
        self._secret = _only(Kind("Secret", "", "v1", "secrets", names.OPERATOR_NAMESPACE), name)
        self._configurations = [_configuration(kind, named) for kind, named in configurations.items()]
        self.stores: list[Store[Any]] = [self._secret, *self._configurations]
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.is_loaded = asyncio.Event()
        self._served: KeyPair | None = None

    async def keep(self) -> None:
        while True:
            try:
                await self._align()
            except ApiError as failure:
                if failure.code != 409:
                    log.warning("cannot keep the certificate up to date: %s", failure)
                    await asyncio.sleep(_AFTER_A_FAILURE_SECONDS)
            await asyncio.sleep(_ROUND_SECONDS)

    async def _align(self) -> None:
        secret = self._secret.named("")
        if secret is None:
            raise ApiError(404, {"message": f"the Secret {self._name} is missing; apply the manifests again"})
        pairs = renewed(secret.pairs, f"{self._name}.{names.OPERATOR_NAMESPACE}.svc", time.time(), self._lifetime)
        if pairs != secret.pairs:
            await self._write(self._secret, secret, {"data": as_data(pairs)})
            log.info("updated the certificates")
        found = [(store, stored) for store in self._configurations for stored in store.of("")]
        bundles = [
            hook["clientConfig"].get("caBundle", "") for _, cached_object in found for hook in _hooks(cached_object)
        ]
        self._serve(to_serve(pairs, bundles, time.time()))
        for store, stored in found:
            trust = {"caBundle": as_bundle(pairs)}
            hooks = [hook | {"clientConfig": hook["clientConfig"] | trust} for hook in _hooks(stored)]
            if hooks != _hooks(stored):
                await self._write(store, stored, {"webhooks": hooks})

    async def _write(self, store: Store[_CachedObject], live: _CachedObject, fields: Object) -> None:
        reply = await self._client.request("PUT", store.kind.path(live.meta.name), live.body | fields)
        store.put(reply.body)

    def _serve(self, pair: KeyPair) -> None:
        if pair == self._served:
            return
        pair.load_into(self.tls)
        self._served = pair
        self.is_loaded.set()


def _hooks(configuration: _CachedObject) -> list[Object]:
    hooks: list[Object] = configuration.body.get("webhooks", [])
    return hooks
