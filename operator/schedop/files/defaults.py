"""Reads an installation's defaults from a file or a variable."""

from schedop.api.defaults import VALUE, VARIABLE, SchedulerDefaults, WrittenDefaults
from schedop.files.sources import Source, located, read_file
from schedop.gojson.decoding import decode
from schedop.gojson.yaml_reader import YamlError, read_documents
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT


def defaults_in_file(file: str) -> SchedulerDefaults:
    """Read the defaults from a file that holds only the defaults, or from a chart's values file."""
    try:
        sources = read_file(file)
    except YamlError as failure:
        raise InputError(located(file, failure)) from None
    if len(sources) != 1:
        raise InputError(f"{file}: holds {len(sources)} maps; the defaults must be exactly one")
    return _defaults(sources[0])


def defaults_in_variable(text: str) -> SchedulerDefaults:
    try:
        documents = read_documents(text.encode(errors="replace"))
    except YamlError as failure:
        raise InputError(f"{VARIABLE}: {failure}") from None
    if len(documents) != 1 or not isinstance(documents[0].value, dict):
        raise InputError(f"{VARIABLE}: must hold one map, in JSON or YAML")
    return _defaults(Source(VARIABLE, documents[0].value, documents[0], []))


def _defaults(source: Source) -> SchedulerDefaults:
    value, at = (source.value[VALUE], ROOT / VALUE) if VALUE in source.value else (source.value, ROOT)
    written, mistakes = decode(WrittenDefaults, value, at)
    if problems := [*source.duplicates(), *mistakes] or list(written.problems(at)):
        places = (":".join(map(str, (source.file, *source.position(problem.field)))) for problem in problems)
        lines = [
            f"{place}: {problem.field}: {problem.message}" for place, problem in zip(places, problems, strict=True)
        ]
        raise InputError(*lines[:50])
    pod_spec = written.render()
    return SchedulerDefaults(pod_spec.pop("registryMirror"), pod_spec)
