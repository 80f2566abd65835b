"""An API server in a dict, behind the real client's interface. tests/cluster has the same behaviours on a real one."""

import asyncio
import itertools
import json
import re
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import NamedTuple

from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import dig
from schedop.kubeclient.client import ApiError, Client, Reply
from tests.support.fake.time import now

_PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(/status)?")
_DYNAMIC_RESOURCES = ("resourceclaims", "resourceslices", "deviceclasses")
_FIXED = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.3"},
    "/apis": {"groups": []},
    "/apis/resource.k8s.io/v1": {"resources": [{"name": name} for name in _DYNAMIC_RESOURCES]},
}


class Request(NamedTuple):
    method: str
    plural: str
    namespace: str | None
    name: str | None
    body: object
    query: dict

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun" not in self.query


def error(code, message="refused"):
    return ApiError(code, {"message": message})


@cache
def _terms(selector):
    return [re.fullmatch(r"(!?)([^!=]+)(!?=)?(.*)", term).groups() for term in selector.split(",") if term]


def _selects(selector, value_of):
    for negation, key, operator, wanted in _terms(selector):
        value = value_of(key)
        holds = (value or "") == wanted if operator else value is not None
        if holds == (bool(negation) or operator == "!="):
            return False
    return True


def _matches(found, namespace, query):
    metadata = found["metadata"]
    return (
        namespace in (None, metadata.get("namespace"))
        and _selects(query.get("labelSelector", ""), metadata.get("labels", {}).get)
        and _selects(query.get("fieldSelector", ""), lambda path: dig(found, *path.split(".")))
    )


def _patched(found, patch):
    for step in patch:
        *parents, key = step["path"].split("/")[1:]
        if step["op"] == "add":
            dig(found, *parents)[key] = step["value"]
        elif dig(found, *parents, key) != step["value"]:
            raise error(422, "the test failed")
    return found


def _defaulted(plural, found):
    if plural != "pods":
        return {"status": {}} | found
    return {"status": {"phase": "Pending"}} | found | {"spec": {"schedulerName": "default-scheduler"} | found["spec"]}


def copied(value):
    return json.loads(json.dumps(value))


class FakeApi(Client):
    """Keeps objects in a dict. A stored object is never changed in place, so a reader may keep what it got."""

    def __init__(self):
        self.objects = defaultdict(dict)
        self.requests = []
        # Each function here sees every Request first, and may raise an ApiError or change the body.
        self.admission = []
        # Each function here sees every finished Request, and may raise an ApiError as if the answer were lost.
        self.after_request = []
        self.listeners = []
        # Watches of these plurals deliver nothing, as behind a proxy that hangs.
        self.hung = set()
        self._log, self._watchers, self._numbers = [], defaultdict(list), itertools.count(1)

    def all(self, plural, namespace=None, **query):
        return [item for item in self.objects[plural].values() if _matches(item, namespace, query)]

    def get(self, plural, namespace, name):
        return self.objects[plural].get((namespace, name))

    def put(self, plural, found, namespace=None):
        """Create or replace an object, as its owner or a controller would."""
        metadata = found["metadata"]
        name = metadata.get("name") or f"{metadata['generateName']}{next(self._numbers)}"
        namespace = metadata.get("namespace", namespace)
        old = self.get(plural, namespace, name)
        fixed = {"name": name, "namespace": namespace, "generation": 1}
        if old:
            is_edit = found.get("spec") != old.get("spec")
            is_edit |= plural == "deployments" and metadata.get("annotations") != old["metadata"].get("annotations")
            fixed |= {key: old["metadata"][key] for key in ("uid", "creationTimestamp", "resourceVersion")}
            fixed["generation"] = old["metadata"]["generation"] + is_edit
        else:
            fixed |= {"uid": f"uid-{next(self._numbers)}", "creationTimestamp": timestamp(now())}
        new = _defaulted(plural, found) | {"metadata": metadata | fixed}
        if new != old:
            self.objects[plural][namespace, name] = new
            new["metadata"]["resourceVersion"] = self._announce(plural, old, new)
        return new

    def delete(self, plural, found):
        metadata = found["metadata"]
        if old := self.objects[plural].pop((metadata["namespace"], metadata["name"]), None):
            self._announce(plural, old, None)

    def _announce(self, plural, old, new):
        self._log.append((plural, old, new))
        for listener in (*self._watchers[plural], *self.listeners):
            listener()
        return str(len(self._log))

    async def request(self, method, path, body=None, timeout=0, **query):
        await asyncio.sleep(0)
        if path in _FIXED:
            return Reply(_FIXED[path], [])
        namespace, plural, name, status = _PATH.fullmatch(path).groups()
        request = Request(method, plural, namespace, name, copied(body), query)
        self.requests.append(request)
        for check in list(self.admission):
            check(request)
        answer = self._named(request, status) if name else self._collection(request)
        for check in list(self.after_request):
            check(request)
        return Reply(answer, [])

    async def pages(self, kind, **query):
        yield (await self.request("GET", kind.path(), **kind.selection | query)).body

    def _collection(self, request):
        method, plural, namespace, _, body, query = request
        if method == "POST":
            if self.get(plural, namespace, body["metadata"].get("name")):
                raise error(409, "already exists")
            return self.put(plural, body, namespace) if request.is_write else _defaulted(plural, body)
        items = self.all(plural, namespace, **query)
        if method == "DELETE":
            for item in items:
                self.delete(plural, item)
        return {"metadata": {"resourceVersion": str(len(self._log))}, "items": items}

    def _named(self, request, is_status):
        method, plural, namespace, name, body, _ = request
        old = self.get(plural, namespace, name)
        if old is None:
            raise error(404, f"{plural} {name} not found")
        expected = dig(body, "preconditions") or dig(body, "metadata") or {}
        if any(expected.get(key, old["metadata"][key]) != old["metadata"][key] for key in ("uid", "resourceVersion")):
            raise error(409, "the object has been modified")
        if not request.is_write:
            return old
        if method == "DELETE":
            self.delete(plural, old)
            return old
        if method == "PATCH":
            return self.put(plural, _patched(copied(old), body))
        new = old | {"status": body["status"]} if is_status else body | {"status": old["status"]}
        return self.put(plural, new, namespace)

    @asynccontextmanager
    async def watch(self, kind, seconds, **query):
        changed = asyncio.Event()

        async def events():
            position, ends = int(query["resourceVersion"]), now() + seconds
            while now() < ends:
                changed.clear()
                while position < len(self._log) and kind.plural not in self.hung:
                    position += 1
                    if event := self._event(kind, position):
                        yield event
                with suppress(TimeoutError):
                    async with asyncio.timeout(ends - now() + 0.001):
                        await changed.wait()

        self._watchers[kind.plural].append(changed.set)
        try:
            yield events()
        finally:
            self._watchers[kind.plural].remove(changed.set)

    def _event(self, kind, version):
        plural, old, new = self._log[version - 1]
        if plural != kind.plural:
            return None
        if new and _matches(new, kind.namespace, kind.selection):
            return "MODIFIED" if old else "ADDED", new
        if not (old and _matches(old, kind.namespace, kind.selection)):
            return None
        last = {"resourceVersion": str(version)} | ({} if new else {"deletionTimestamp": timestamp(now())})
        return "DELETED", old | {"metadata": old["metadata"] | last}
