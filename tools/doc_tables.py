"""The tables in docs/ that come from the code. A page marks each with <!-- table: NAME --> and <!-- end -->."""

import argparse
import re
from collections.abc import Iterable, Iterator
from functools import partial

from schedop.cli.commands import COMMANDS, module_of
from schedop.gojson.decoding import Model
from schedop.gojson.json_schema import editor_schema
from schedop.gojson.values import Object
from schedop.migrate.from_kube_scheduler import tables as old
from schedop.problems.codes import Code
from schedop.schedulers.effective import leaves
from schedop.schedulers.kai import flags as kai_flags
from schedop.schedulers.kai import plugins as kai_plugins
from schedop.schedulers.kai.config import Configuration016
from schedop.schedulers.scheduler_plugins.scheduler import SCHEDULER, added_plugins
from schedop.schedulers.validation import validate_spec

Row = Iterable[str]
NEWEST_PLUGINS = added_plugins(max(SCHEDULER.releases))


def code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words if word)


def field_rows(model: type[Model], defaults: Object) -> Iterator[Row]:
    def fields(schema: Object, at: str) -> Iterator[tuple[str, str]]:
        schema = schema.get("anyOf", [schema])[0]
        kind = schema["type"][0]
        if "properties" in schema:
            for name, child in schema["properties"].items():
                yield from fields(child, f"{at}.{name}".lstrip("."))
        elif kind == "array":
            yield at, "list of " + (", ".join(schema["items"].get("properties", {})) or "strings")
        else:
            yield at, "map" if kind == "object" else kind

    values = {path: leaf.shown for path, leaf in leaves(defaults)}
    for path, kind in fields(editor_schema(model), ""):
        inside = [f"{key[len(path) + 1 :]}: {value}" for key, value in values.items() if key.startswith(f"{path}.")]
        if path not in ("apiVersion", "kind"):
            yield code(path), kind, code(values.get(path, ""), *inside)


def plugins() -> Iterator[Row]:
    yield "Plugin", "From", "Extension points", "Needs the CRD"
    for name, plugin in sorted(NEWEST_PLUGINS.items()):
        since = next(minor for minor in SCHEDULER.releases if name in added_plugins(minor))
        needs = (f"{dependency.resource.plural}.{dependency.resource.group}" for dependency in plugin.dependencies)
        yield name, f"v0.{since}", ", ".join(plugin.points), code(*needs)


def plugin_args() -> Iterator[Row]:
    yield "Plugin", "Argument", "Type", "Default"
    for name, plugin in sorted(NEWEST_PLUGINS.items()):
        profile = {"plugins": {"multiPoint": {"enabled": [{"name": name}]}}}
        verdict = validate_spec("docs", {"scheduler": "scheduler-plugins", "config": {"profiles": [profile]}})
        rows = field_rows(plugin.args, verdict.runtime.pipelines["docs"].args[name]) if plugin.args else ()
        yield from (("" if number else name, *row) for number, row in enumerate(rows))


def kai_config() -> Iterator[Row]:
    yield "Field", "Type", "Default"
    usage = {"clientType": "", "connectionString": ""}
    config = validate_spec(
        "docs", {"scheduler": "kai", "version": "0.17", "config": {"usageDBConfig": usage}}
    ).runtime.config
    yield from field_rows(Configuration016, {key: value for key, value in config.items() if key != "tiers"})


def kai_plugin_rows() -> Iterator[Row]:
    yield "Plugin", "From", "On by default", "Arguments and their defaults"
    for name in kai_plugins.known_plugins(17):
        since = "v0.15" if name in kai_plugins.known_plugins(15) else "v0.16"
        arguments = (
            f"`{key}`: {argument.allowed} ({argument.default or 'none'})"
            for key, argument in kai_plugins.ARGUMENTS.get(name, {}).items()
        )
        yield code(name), since, "yes" if name in kai_plugins.default_plugins(17) else "no", "; ".join(arguments)


def fate(plugin: str) -> str:
    if plugin in old.STRATEGIES:
        return f"{old.FIT}, with the strategy {old.STRATEGIES[plugin]}"
    return (
        f"**Loss:** {old.GONE_PLUGINS[plugin].why}"
        if plugin in old.GONE_PLUGINS
        else old.SUCCESSORS.get(plugin, plugin)
    )


def grouped(gone: dict[str, old.Removed]) -> Iterator[Row]:
    for why in dict.fromkeys(entry.why for entry in gone.values()):
        yield code(*(name for name, entry in gone.items() if entry.why == why)), f"Dropped: {why}"


def policy_rows() -> Iterator[Row]:
    yield "In a Policy", "Becomes"
    yield from ((f"predicate {code(name)}", ", ".join(map(fate, now))) for name, now in old.PREDICATES.items())
    yield from ((f"priority {code(name)}", fate(now)) for name, now in old.PRIORITIES.items())
    yield from ((f"argument {code(name)}", fate(now)) for name, now in old.POLICY_ARGUMENTS.items())
    yield from grouped(old.GONE_POLICY_NAMES)


def config_rows() -> Iterator[Row]:
    yield "In an old config", "Becomes"
    yield from ((f"plugin {code(name)}", fate(name)) for name in (*old.STRATEGIES, *old.SUCCESSORS, *old.GONE_PLUGINS))
    yield from ((code(name), f"{plugin}'s argument {code(key)}") for name, (plugin, key) in old.MOVED_TO_ARGS.items())
    yield from grouped({".".join(path): gone for path, gone in old.GONE_FIELDS.items()})


def flag_rows() -> Iterator[Row]:
    yield "Flag", "Becomes"
    yield from ((code(f"--algorithm-provider={name}"), fate(plugin)) for name, plugin in old.PROVIDERS.items())
    for name, (path, _) in old.FLAG_FIELDS.items():
        moved = old.MOVED_TO_ARGS.get(path[0])
        yield code(f"--{name}"), f"{moved[0]}'s argument {code(moved[1])}" if moved else code(".".join(path))
    yield from grouped({f"--{name}": gone for name, gone in old.GONE_FLAGS.items()})


def command_rows() -> Iterator[Row]:
    yield "Command", "Use it to"
    for name, command in COMMANDS.items():
        yield f"[{code(name)}]({name}.md)", command.summary


def option_rows(command: str) -> Iterator[Row]:
    parser = argparse.ArgumentParser(add_help=False)
    module_of(command).add_arguments(parser)
    yield "Option", "Meaning"
    for action in parser._actions:
        if action.help == argparse.SUPPRESS:
            continue
        value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
        meaning = (action.help or "") % vars(action)
        has_unnamed_choices = any(choice not in meaning for choice in action.choices or ())
        choices = f"one of {', '.join(map(code, action.choices))}" if has_unnamed_choices else ""
        yield code(f"{', '.join(action.option_strings)} {value}".strip()), "; ".join(filter(None, (meaning, choices)))


TABLES = {
    "commands": command_rows,
    **{f"options-{name}": partial(option_rows, name) for name in COMMANDS},
    "codes": lambda: [
        ("Code", "What to do"),
        *((code(problem_code), problem_code.advice) for problem_code in sorted(Code)),
    ],
    "plugins": plugins,
    "plugin-args": plugin_args,
    "kai-flags": lambda: [
        ("Flag", "Type", "Default"),
        *((code(n), f["type"], code(f["default"])) for n, f in sorted(kai_flags.KNOWN.items())),
    ],
    "kai-config": kai_config,
    "kai-plugins": kai_plugin_rows,
    "policy": policy_rows,
    "old-config": config_rows,
    "old-flags": flag_rows,
}


def with_tables(page: str) -> str:
    def table(marker: re.Match[str]) -> str:
        header, *rows = (list(row) for row in TABLES[marker[1]]())
        lines = (f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
        return f"<!-- table: {marker[1]} -->\n{''.join(lines)}<!-- end -->"

    return re.sub(r"(?s)<!-- table: ([\w-]+) -->.*?<!-- end -->", table, page)
