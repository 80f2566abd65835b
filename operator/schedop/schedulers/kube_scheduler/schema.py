"""A JSON Schema of KubeSchedulerConfiguration, with the release's extension points and each plugin's args."""

from schedop.gojson.json_schema import editor_schema
from schedop.gojson.values import Object
from schedop.schedulers.kube_scheduler.config import Configuration, PluginSet
from schedop.schedulers.kube_scheduler.plugin import Registry
from schedop.schedulers.table import table


def config_schema(minor: int, registry: Registry) -> Object:
    # An editor offers these names, but accepts others, because customPlugins may add more.
    name = {"anyOf": [{"enum": sorted(registry)}, {"type": "string"}]}
    plugin_set = editor_schema(PluginSet)
    for refs in plugin_set["properties"].values():
        refs["items"]["properties"]["name"] = name
    schema = editor_schema(Configuration)
    profile = schema["properties"]["profiles"]["items"]["properties"]
    points = dict.fromkeys(["multiPoint", *table(minor).points], plugin_set)
    profile["plugins"] |= {"properties": points, "additionalProperties": False}
    entry = profile["pluginConfig"]["items"]
    entry["properties"]["name"] = name
    entry["allOf"] = [
        {
            "if": {"properties": {"name": {"const": plugin_name}}, "required": ["name"]},
            "then": {"properties": {"args": editor_schema(plugin.args)}},
        }
        for plugin_name, plugin in registry.items()
        if plugin.args
    ]
    return schema
