"""The generated part of the Helm chart. The files in BY_HAND take values, and a test holds them to the manifests."""

import json
import re

from schedop import __version__
from schedop.api import defaults
from schedop.api.names import OPERATOR_NAMESPACE
from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml, to_yaml_stream
from schedop.install.bundle import COMPONENTS, NEEDING_THE_WEBHOOK, base, guard_topics, webhook_topics
from schedop.install.monitoring import RUNBOOK, TOKEN_FILE

BY_HAND = [
    "README.md",
    "values.yaml",
    "templates/_helpers.tpl",
    "templates/_workload.tpl",
    "templates/NOTES.txt",
    "templates/guard.yaml",
    "templates/network-policy.yaml",
    "templates/operator.yaml",
    "templates/webhook.yaml",
]
_TOO_OLD_FOR_DELEGATION = """\
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "with.delegation needs Kubernetes 1.30 or later: without its policy, the role schedop-edit is not safe" }}
{{- end }}
"""
_OPERATORS_SECURITY_LEVEL = ': {{ .Values.webhook.hostNetwork | ternary "privileged" "restricted" }}'
_OUR_LABEL = "    app.kubernetes.io/part-of: schedop\n"
_MONITORING_LABELS = """\
    {{- merge (dict "app.kubernetes.io/part-of" "schedop") .Values.monitoring.labels | toYaml | nindent 4 }}
"""
_RUNBOOK_CHOICE = r'runbook_url: {{ print (.Values.monitoring.runbookUrl | default "' + RUNBOOK + r'") "\1" | quote }}'
_TOKEN_FILE_LINE = f"    bearerTokenFile: {TOKEN_FILE}\n"
_TOKEN_CHOICE = (
    """\
    {{- with .Values.monitoring.tokenSecret }}
    authorization:
      credentials: {name: {{ quote . }}, key: token}
    {{- else }}
"""
    + _TOKEN_FILE_LINE
    + "    {{- end }}\n"
)


def replace(text: str, pattern: str, replacement: str) -> str:
    """Replace every match of `pattern`. Fail if there is none, since the chart would then ignore one of its values."""
    replaced, count = re.subn(pattern, replacement, text)
    if not count:
        raise LookupError(f"the manifests no longer contain {pattern!r}; update tools/chart.py")
    return replaced


def _template(objects: list[Object]) -> str:
    # An alert's own {{ }} must get past Helm.
    return to_yaml_stream(objects).replace("{{", '{{ "{{" }}')


def _only_if(test: str, text: str) -> str:
    return f"{{{{- if {test} }}}}\n{text}{{{{- end }}}}\n"


def _namespace(namespace: Object) -> str:
    test = f'include "schedop.managesNamespace" (dict "root" . "name" "{namespace["metadata"]["name"]}")'
    text = _template([namespace])
    if namespace["metadata"]["name"] == OPERATOR_NAMESPACE:
        text = replace(text, ": restricted", _OPERATORS_SECURITY_LEVEL)
    return _only_if(test, f"---\n{text}")


def _closed(**properties: Object) -> Object:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _list(items: Object) -> Object:
    return {"type": "array", "items": items}


def values_schema() -> Object:
    text, switch, anything = {"type": "string"}, {"type": "boolean"}, {"type": "object"}
    texts = {"type": "object", "additionalProperties": text}
    secrets = _list(_closed(name=text) | {"required": ["name"]})
    toleration = _closed(
        key=text,
        operator={"enum": list(defaults.OPERATORS)},
        value=text,
        effect={"enum": ["", *defaults.EFFECTS]},
        tolerationSeconds={"type": "integer"},
    )
    placement = {"tolerations": _list(toleration), "nodeSelector": texts, "priorityClassName": text}
    image = _closed(
        repository=text | {"minLength": 1},
        tag={"type": ["string", "integer"]},
        digest=text | {"pattern": "^([a-z0-9]+:[0-9a-f]{32,})?$"},
        pullPolicy={"enum": ["", "Always", "IfNotPresent", "Never"]},
    )
    amounts = {"type": "object", "additionalProperties": {"type": ["string", "number"]}}
    resources = _closed(requests=amounts, limits=amounts, claims=_list(anything))
    port = {"type": "integer", "minimum": 1024, "maximum": 65535}  # The image's user may not open a lower port.
    values = {
        "global": anything,
        "image": image | {"required": ["repository"]},
        "imagePullSecrets": secrets,
        "replicaCount": {"type": "integer", "minimum": 0},
        "resources": resources,
        "guard": _closed(enabled=switch, resources=resources),
        **placement,
        "affinity": _closed(nodeAffinity=anything, podAffinity=anything, podAntiAffinity=anything),
        "podLabels": texts,
        "podAnnotations": texts,
        "webhook": _closed(port=port, metricsPort=port, hostNetwork=switch),
        "podDisruptionBudget": _closed(enabled=switch),
        "networkPolicy": _closed(
            enabled=switch,
            apiServerPorts=_list({"type": "integer", "minimum": 1, "maximum": 65535}),
            metricsFrom=_list(anything),
        ),
        defaults.VALUE: _closed(
            registryMirror=text | {"pattern": f"^({defaults.REGISTRY_PATTERN})?$"},
            imagePullSecrets=secrets,
            **placement,
        ),
        "with": _closed(**dict.fromkeys(COMPONENTS, switch)),
        "monitoring": _closed(labels=texts, tokenSecret=text, runbookUrl=text),
    }
    return {"$schema": "http://json-schema.org/draft-07/schema#", **_closed(**values)}


def chart_files(notice: str) -> dict[str, str]:
    topics = base()
    # The CRD is a template, since Helm never upgrades what is in crds/.
    files = {f"templates/{topic}.yaml": _template(objects) for topic, objects in topics.items()}
    files["templates/namespaces.yaml"] = "".join(map(_namespace, topics["namespaces"]))
    for name, make in COMPONENTS.items():
        guard = _TOO_OLD_FOR_DELEGATION if name == "delegation" else ""
        files[f"templates/{name}.yaml"] = _only_if(f'index .Values.with "{name}"', guard + _template(make()))
    needs_webhook = "or " + " ".join(f".Values.with.{name}" for name in NEEDING_THE_WEBHOOK)
    for is_wanted, optional in ((needs_webhook, webhook_topics()), ('include "schedop.hasGuard" .', guard_topics())):
        has_policies = f'and ({is_wanted}) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version)'
        for topic, objects in optional.items():
            test = has_policies if topic.endswith("-policy") else is_wanted
            files[f"templates/{topic}.yaml"] = _only_if(test, _template(objects))
    monitoring = replace(files["templates/monitoring.yaml"], re.escape(_OUR_LABEL), _MONITORING_LABELS)
    monitoring = replace(monitoring, rf"runbook_url: {re.escape(RUNBOOK)}(#\w+)", _RUNBOOK_CHOICE)
    files["templates/monitoring.yaml"] = replace(monitoring, re.escape(_TOKEN_FILE_LINE), _TOKEN_CHOICE)
    files["Chart.yaml"] = to_yaml(
        {
            "apiVersion": "v2",
            "name": "schedop",
            "description": "A scheduler's configuration as a custom resource",
            "version": __version__,
            "appVersion": __version__,
            "kubeVersion": ">=1.29.0-0",
        }
    )
    files = {path: notice + text for path, text in files.items() if path not in BY_HAND}
    files["values.schema.json"] = json.dumps(values_schema(), indent=2) + "\n"
    return {f"charts/schedop/{path}": text for path, text in files.items()}
