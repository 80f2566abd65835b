"""JSON Schemas for editors."""

from typing import Any

from schedop.gojson.decoding import Model
from schedop.gojson.values import Object


def editor_schema(model: type[Model]) -> Object:
    """Return the model's schema without references, so that schemas can be nested. As in Go, null fits everywhere."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]] | node
        result = {key: inline(value) for key, value in node.items() if key not in ("$ref", "title")}
        if isinstance(result.get("type"), str) and result["type"] != "null":
            result["type"] = [result["type"], "null"]
        return result

    inlined: Object = inline(schema)
    return inlined
