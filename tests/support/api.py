"""The API server over one kept connection. Polling through kubectl would cost a process each time."""

import json

from kubernetes import client, config

from schedop.gojson.values import list_at
from schedop.kubeclient.kind import Kind
from schedop.state import kinds

_OFTEN_READ = [
    *(kind for kind in vars(kinds).values() if isinstance(kind, Kind) and kind.name != "Pod"),
    kinds.POD,
    Kind("Event", "", "v1", "events", "default"),
]
KINDS = {name: kind for kind in _OFTEN_READ for name in (kind.plural, kind.name.lower())} | {"schedprof": kinds.PROFILE}


class Api:
    def __init__(self, kubeconfig):
        self._settings = client.Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=self._settings)
        self._pool = client.rest.RESTClientObject(self._settings).pool_manager

    def request(self, method, path, body=None, **query):
        """Send a request, and return the answer's JSON, or None for a 404."""
        headers = {setting["key"]: setting["value"] for setting in self._settings.auth_settings().values()}
        headers |= {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        sent = {"json": body} if body else {"fields": query}
        response = self._pool.request(method, self._settings.host + path, headers=headers, timeout=60, **sent)
        assert response.status < 300 or response.status == 404, response.data
        return None if response.status == 404 else json.loads(response.data)

    def patch(self, path, fields):
        return self.request("PATCH", path, fields)

    def get(self, kind, namespace, name, **query):
        """Return an object, or the items of a list, with their kinds as kubectl shows them."""
        scoped = kind._replace(namespace=namespace) if kind.namespace else kind
        found = self.request("GET", scoped.path(name), **query)
        if name:
            return found
        return [{"apiVersion": kind.api_version, "kind": kind.name, **item} for item in list_at(found, "items")]
