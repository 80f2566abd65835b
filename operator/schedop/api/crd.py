"""The CustomResourceDefinition, generated from the models."""

from schedop.api import names
from schedop.api.profile import Spec
from schedop.api.status import Status
from schedop.gojson.decoding import Model
from schedop.gojson.values import Object

_READY = '.status.conditions[?(@.type=="Ready")]'
_COLUMNS = [
    ("Scheduler", "string", ".status.target.scheduler", 0),
    ("Version", "string", ".status.target.version", 0),
    ("Ready", "string", f"{_READY}.status", 0),
    ("Reason", "string", f"{_READY}.reason", 0),
    ("Replicas", "integer", ".status.replicas", 0),
    ("Scheduling", "string", '.status.conditions[?(@.type=="Scheduling")].status', 0),
    ("Serves", "string", ".status.current.schedulerNames", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Revision", "string", ".status.target.revision", 1),
    ("Warnings", "integer", ".status.warningCount", 1),
    ("Message", "string", f"{_READY}.message", 1),
]
_KEEP_UNKNOWN = {"x-kubernetes-preserve-unknown-fields": True}


def structural_schema(model: type[Model]) -> Object:
    """Return the model's schema in the form a CRD needs: no references, no unions and no defaults."""
    schema = model.model_json_schema()

    def convert(node: Object) -> Object:
        node = node.get("anyOf", [{}])[0] | node
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | node
        result = {key: node[key] for key in ("description", "type", "enum", "format") if key in node}
        if node["type"] == "integer":
            result["format"] = "int32" if node["maximum"] < 2**31 else "int64"
            result |= {"minimum": node["minimum"]} if node["minimum"] >= 0 else {}
        elif node["type"] == "array":
            result["items"] = convert(node["items"])
        elif "properties" in node:
            result["properties"] = {key: convert(child) for key, child in node["properties"].items()}
        elif node["type"] == "object":
            values = node["additionalProperties"]
            result |= _KEEP_UNKNOWN if values is True else {"additionalProperties": convert(values)}
        return result

    return convert(schema)


def custom_resource_definition() -> Object:
    status: Object = structural_schema(Status) | {"description": "What the operator found.", "default": {}}
    status["properties"]["observedGeneration"]["default"] = -1
    status["properties"]["conditions"] |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    status["properties"]["conditions"]["items"]["required"] = ["type", "status"]
    name_rule = (
        f"size(self.metadata.name) <= {names.NAME_LIMIT} && self.metadata.name.matches('^{names.NAME_PATTERN}$')"
    )
    schema = {
        "description": "A scheduler and its configuration. Pods opt in with its name as their schedulerName.",
        "type": "object",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": structural_schema(Spec) | {"description": "The scheduler to run. Every field is optional."},
            "status": status,
        },
        "x-kubernetes-validations": [{"rule": name_rule, "message": names.NAME_RULE}],
    }
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path} | ({"priority": wide} if wide else {})
            for name, kind, path, wide in _COLUMNS
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names.PLURAL}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Cluster",
            "names": {
                "kind": names.KIND,
                "listKind": f"{names.KIND}List",
                "plural": names.PLURAL,
                "singular": names.KIND.lower(),
                "shortNames": ["schedprof"],
            },
            "versions": [version],
        },
    }
