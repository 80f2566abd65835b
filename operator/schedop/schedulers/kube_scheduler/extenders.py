"""Extenders: HTTP services that the scheduler consults."""

import base64
import re
from collections.abc import Iterator

from schedop.gojson.decoding import Int64, Model, omit_empty
from schedop.gojson.gotypes import Base64, ValueDuration, is_label_key
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, repeats, warning
from schedop.problems.text import show
from schedop.schedulers.base import ValidationRequest
from schedop.schedulers.flags import unmounted

_URL = re.compile(r"(?i)https?://(?:[^/@]*+@)?([^/\s]++)\S*+")
_LOOPBACK = re.compile(r"(?i)(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]*)?")
_SERVICE = re.compile(r"(?i)[-\w]++(\.[-\w]++\.svc(\.[-.\w]*+)?)?(:[0-9]*)?")


class ExtenderTls(Model):
    insecure: bool = omit_empty(False)
    server_name: str = omit_empty("")
    cert_file: str = omit_empty("")
    key_file: str = omit_empty("")
    ca_file: str = omit_empty("")
    cert_data: Base64 = omit_empty("")
    key_data: Base64 = omit_empty("")
    ca_data: Base64 = omit_empty("")

    def problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        if self.insecure and (self.ca_file or self.ca_data):
            yield error(Code.CONFLICT, at / "insecure", "cannot be true beside a CA; remove one")
        if self.ca_data and not _holds_certificate(self.ca_data):
            yield error(Code.INVALID_VALUE, at / "caData", "holds no PEM certificate; use the base64 of the CA file")
        if (self.cert_data or self.cert_file) and (self.key_data or self.key_file):
            yield from self._client_certificate_problems(at)
        if self.key_data:
            yield warning(Code.SECRET_IN_CONFIG, at / "keyData", "is a private key; mount a Secret and use keyFile")
        for name, file in (("certFile", self.cert_file), ("keyFile", self.key_file), ("caFile", self.ca_file)):
            yield from unmounted(request, at / name, file)

    def _client_certificate_problems(self, at: FieldPath) -> Iterator[Problem]:
        if self.cert_data and not _holds_certificate(self.cert_data):
            yield error(Code.INVALID_VALUE, at / "certData", "holds no PEM certificate")
        if self.key_data and b"PRIVATE KEY-----" not in base64.b64decode(self.key_data):
            yield error(Code.INVALID_VALUE, at / "keyData", "holds no PEM private key")


def _holds_certificate(encoded: str) -> bool:
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=base64.b64decode(encoded).decode("ascii"))
    except (ssl.SSLError, ValueError):
        return False
    return True


class ManagedResource(Model):
    name: str = ""
    ignored_by_scheduler: bool = omit_empty(False)


class Extender(Model):
    url_prefix: str = ""
    filter_verb: str = omit_empty("")
    preempt_verb: str = omit_empty("")
    prioritize_verb: str = omit_empty("")
    weight: Int64 = omit_empty(0)
    bind_verb: str = omit_empty("")
    enable_https: bool = omit_empty(False, alias="enableHTTPS")
    tls_config: ExtenderTls | None = None
    http_timeout: ValueDuration = "5s"
    node_cache_capable: bool = omit_empty(False)
    managed_resources: list[ManagedResource] = omit_empty([])
    ignorable: bool = omit_empty(False)

    @property
    def every_pod_needs_it(self) -> bool:
        return bool((self.filter_verb and not self.ignorable) or self.bind_verb) and not self.managed_resources

    def apply_defaults(self) -> None:
        if self.http_timeout == "0s":
            self.http_timeout = "5s"

    def problems(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        if self.prioritize_verb:
            yield from in_range(at / "weight", self.weight, 1)
        elif self.weight > 1:
            yield warning(Code.IGNORED_WEIGHT, at / "weight", "counts only with a prioritizeVerb")
        if self.tls_config:
            yield from self.tls_config.problems(at / "tlsConfig", request)
        if not self.url_prefix.lower().startswith("http://"):
            yield from self._unchecked_certificate(at)
        yield from self._reachability(at / "urlPrefix", request)

    def _unchecked_certificate(self, at: FieldPath) -> Iterator[Problem]:
        tls = self.tls_config or ExtenderTls()
        if tls.ca_file or tls.ca_data:
            return
        if tls.insecure:
            yield warning(
                Code.INSECURE_TLS, at / "tlsConfig" / "insecure", "accepts any certificate; set caFile instead"
            )
        elif self.enable_https:
            text = "without a CA, accepts any certificate; set tlsConfig.caFile"
            yield warning(Code.INSECURE_TLS, at / "enableHTTPS", text)

    def _reachability(self, at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
        url = _URL.fullmatch(self.url_prefix)
        if url is None:
            text = f"is {show(self.url_prefix)}, which cannot be called; use http://host:port or https://host:port"
            yield error(Code.CANNOT_SCHEDULE, at, text) if self.every_pod_needs_it else warning(Code.IGNORED, at, text)
        elif _LOOPBACK.fullmatch(url[1]) and not request.bare and not request.has_sidecar:
            yield warning(Code.NO_SIDECAR, at, "points at the scheduler's own Pod, which has no other container")


def extender_problems(extenders: list[Extender], at: FieldPath, request: ValidationRequest) -> Iterator[Problem]:
    for index, extender in enumerate(extenders):
        yield from extender.problems(at / index, request)
    binders = [index for index, extender in enumerate(extenders) if extender.bind_verb]
    for index in binders[1:]:
        yield error(Code.CONFLICT, at / index / "bindVerb", f"only one extender may bind, and {at / binders[0]} does")
    managed = [
        (at / i / "managedResources" / j / "name", resource.name)
        for i, extender in enumerate(extenders)
        for j, resource in enumerate(extender.managed_resources)
    ]
    yield from repeats(managed)
    for here, name in managed:
        if not is_extended_resource(name):
            yield error(Code.INVALID_VALUE, here, f"is {show(name)}; use an extended resource, such as example.com/gpu")


def self_blocking(extenders: list[Extender], at: FieldPath) -> Iterator[Problem]:
    """Warn of each extender whose own Pods would wait for it, if this scheduler is the cluster's default scheduler."""
    for index, extender in enumerate(extenders):
        url = _URL.fullmatch(extender.url_prefix)
        if url and _SERVICE.fullmatch(url[1]) and not _LOOPBACK.fullmatch(url[1]) and extender.every_pod_needs_it:
            text = "is called for the extender's own Pods too, so the extender cannot come back once it is down"
            way_out = "set managedResources" if extender.bind_verb else "set managedResources or ignorable"
            yield warning(Code.EXTENDER_BLOCKS_ITSELF, at / index, f"{text}; {way_out}")


def is_extended_resource(name: str) -> bool:
    is_native = "/" not in name or "kubernetes.io/" in name
    return (
        not is_native and not name.startswith("requests.") and is_label_key(name) and is_label_key(f"requests.{name}")
    )
