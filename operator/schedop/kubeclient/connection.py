"""The cluster's address and credentials, found as kubectl finds them."""

import asyncio
import os
import ssl
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from kubernetes.aio import config as kube_config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from schedop.gojson.values import Object, list_at, map_at
from schedop.kubeclient.exec_plugin import cluster_info, run_plugin
from schedop.kubeclient.proxies import proxy_for
from schedop.problems.errors import InputError

_Headers = list[tuple[str, str]]


class Connection:
    def __init__(self, context: str | None = None, kubeconfig: str | None = None) -> None:
        self._context, self._kubeconfig = context, kubeconfig
        self._settings: Any = None
        self._tls: ssl.SSLContext | None = None
        self._proxy: str | None = None
        self._impersonation: _Headers = []
        self._expires = 0.0
        # The namespace of the kubeconfig's context.
        self.namespace = "default"
        self._loading = asyncio.Lock()

    async def load(self) -> None:
        settings = Configuration()
        # Python 3.13 would refuse the authority of older EKS clusters, which Go accepts.
        settings.disable_strict_ssl_verification = True
        chosen = self._kubeconfig or os.environ.get("KUBECONFIG")
        listed = (chosen or "~/.kube/config").split(os.pathsep)
        files = [file for file in map(os.path.expanduser, listed) if os.path.isfile(file) and os.path.getsize(file)]
        try:
            if files:
                credential = await self._read_kubeconfig(files, settings)
            elif "KUBERNETES_SERVICE_HOST" in os.environ and not chosen and not self._context:
                credential = {}
                kube_config.load_incluster_config(client_configuration=settings)
            else:
                raise FileNotFoundError(f"there is no kubeconfig at {', '.join(listed)}")
            self._tls = self._tls or RESTClientObject(settings).ssl_context
            self._adopt(credential, settings)
        except InputError:
            raise
        except Exception as failure:  # For a broken file, the loader can raise an exception of any type.
            cause = str(failure).splitlines()[0] if str(failure) else type(failure).__name__
            raise InputError(f"cannot load the cluster's credentials; check KUBECONFIG: {cause}") from failure

    async def _read_kubeconfig(self, files: list[str], settings: Any) -> Object:
        """Load the kubeconfig into `settings`, and return the credential from its plugin, if it has a plugin."""
        merger = KubeConfigMerger(os.pathsep.join(files))
        # The first file that names a context wins. The library takes the last.
        named = (content.get("current-context") for content in merger.config_files.values())
        context = self._context or next(filter(None, named), None)
        known = [entry["name"] for entry in merger.config.value["contexts"]]
        if context not in known:
            fault = f"has no context {context}" if context else "has no current context"
            raise InputError(f"the kubeconfig {fault}; --context takes one of: {', '.join(known)}")
        chosen = merger.config["contexts"].get_with_name(context)["context"]
        self.namespace = chosen.safe_get("namespace") or "default"
        user_entry = merger.config["users"].get_with_name(chosen.safe_get("user"), safe=True)
        user = map_at(user_entry.value, "user") if user_entry else {}
        plugin = user.pop("exec", None)
        await KubeConfigLoader(merger.config, context, config_base_path=None).load_and_set(settings)
        self._proxy, self._impersonation = proxy_for(settings.host, settings.proxy, os.environ), _impersonation(user)
        if not plugin or settings.api_key or settings.cert_file:
            return {}
        cluster = merger.config["clusters"].get_with_name(chosen["cluster"])["cluster"].value
        folder = Path(user_entry.path).absolute().parent
        return await run_plugin(plugin, folder, cluster_info(cluster, settings.ssl_ca_cert))

    def _adopt(self, credential: Object, settings: Any) -> None:
        if token := credential.get("token"):
            settings.api_key["BearerToken"] = f"Bearer {token}"
        # Open sessions keep their TLS context, so load the new certificate into that context.
        if self._tls and settings.cert_file:
            self._tls.load_cert_chain(settings.cert_file, settings.key_file)
        if self._tls and credential.get("clientKeyData"):
            with tempfile.TemporaryDirectory() as folder:  # OpenSSL reads a key from a file only.
                chain = Path(folder, "chain.pem")
                chain.write_text(f"{credential['clientCertificateData']}\n{credential['clientKeyData']}")
                self._tls.load_cert_chain(chain)
        expiry = credential.get("expirationTimestamp")
        self._settings = settings
        self._expires = datetime.fromisoformat(expiry).timestamp() if expiry else float("inf")

    @property
    def server(self) -> str:
        return str(self._settings.host).rstrip("/")

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls or True),
            headers={"User-Agent": "schedop"},
            proxy=self._proxy,
            middlewares=(self._authenticate, *middlewares),
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Add the current token to a request, so that a rotated token needs no new session."""
        if self._expires <= time.time():
            await self._renew()
        if token := await self._settings.get_api_key_with_prefix("BearerToken", alias="authorization"):
            request.headers["Authorization"] = token.strip()
        request.headers.extend(self._impersonation)
        request.server_hostname = self._settings.tls_server_name
        response = await send(request)
        if response.status == 401:
            self._expires = 0
        return response

    async def _renew(self) -> None:
        async with self._loading:  # One plugin run serves all the requests that wait.
            try:
                if self._expires <= time.time():
                    await self.load()
            except InputError as failure:  # Perhaps caught while it was being rewritten.
                raise aiohttp.ClientConnectionError(str(failure)) from failure


def _impersonation(user: Object) -> _Headers:
    headers = [(f"Impersonate-{name}", user[key]) for key, name in (("as", "User"), ("as-uid", "Uid")) if user.get(key)]
    headers += [("Impersonate-Group", group) for group in list_at(user, "as-groups")]
    for key, values in map_at(user, "as-user-extra").items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers
