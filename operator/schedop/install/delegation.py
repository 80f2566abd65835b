"""The policy that lets whoever lacks the verb `escalate` on a profile change its scoring, and nothing else."""

import json

from schedop.api import names
from schedop.gojson.values import Object
from schedop.install.policies import changed_keys, policy_with_binding
from schedop.install.rbac import profile_roles
from schedop.install.webhook import profile_writes
from schedop.problems.codes import RISKS
from schedop.schedulers.kube_scheduler.scoring import ONLY_SCORING, SCORING_ARGS, WEIGHTED

_NAME = "schedop-delegation"
_ANNOTATIONS = ["kubectl.kubernetes.io/last-applied-configuration", names.RETRY_ANNOTATION]
_WHO = f"without the verb escalate on {names.PLURAL}.{names.GROUP}, only a profile's scoring may be changed"
_HARD_CONSTRAINTS = '.?defaultConstraints.orValue([]).filter(c, c.?whenUnsatisfiable.orValue("") != "ScheduleAnyway")'
_REQUIRED_AFFINITY = ".?addedAffinity.?requiredDuringSchedulingIgnoredDuringExecution"


def _part(parent: str, field: str, empty: str = "{}") -> str:
    return f"{parent}.?{field}.orValue({empty})"


def _accepted_risks(side: str) -> str:
    return f"{json.dumps(RISKS)}.filter(code, code in {_part(f'variables.{side}Spec', 'ignoreWarnings', '[]')})"


def _named(entries: str, name: str) -> str:
    return f"{entries}.filter(e, e.name == {name})"


def _variables() -> dict[str, str]:
    """Return the policy's CEL variables. A missing or nameless entry of `profiles` is compared as an empty entry."""
    variables = {
        "scoringArgs": json.dumps({key: [*fields, "apiVersion", "kind"] for key, fields in SCORING_ARGS.items()})
    }
    for side, source in (("new", "object"), ("old", "oldObject")):
        listed = _part(f"variables.{side}Config", "profiles", "[]")
        variables |= {
            f"{side}Spec": _part(f"dyn({source})", "spec"),
            f"{side}Config": _part(f"variables.{side}Spec", "config"),
            f"{side}Profiles": f"size({listed}) == 0 ? dyn([{{}}]) : dyn({listed})",
            f"{side}Names": f'variables.{side}Profiles.map(p, p.?schedulerName.orValue(""))',
        }
    namesakes = 'variables.oldProfiles.filter(o, o.?schedulerName.orValue("") == n.?schedulerName.orValue(""))'
    entries = f"({_part('p.new', 'pluginConfig', '[]')} + {_part('p.old', 'pluginConfig', '[]')})"
    args = ", ".join(f'"{side}": dyn({_args(side)})' for side in ("new", "old"))
    return variables | {
        "pairs": f'variables.newProfiles.filter(n, size({namesakes}) > 0).map(n, {{"new": n, "old": {namesakes}[0]}})',
        "plugins": f'variables.pairs.map(p, {entries}.map(x, {{"name": dyn(x.name), {args}}}))',
    }


def _args(side: str) -> str:
    """Return CEL for a plugin's args. Only the first entry of a name counts, since a second makes the spec invalid."""
    entries = _named(_part(f"p.{side}", "pluginConfig", "[]"), "x.name")
    return f"size({entries}) == 0 ? dyn({{}}) : dyn({_part(f'{entries}[0]', 'args')})"


def _refusing(field: str, changed: str) -> Object:
    """Build a validation that refuses the edit unless the CEL list `changed` is empty."""
    message = f'"{field}" + string({changed}[0]) + " may not be changed; " + {json.dumps(_WHO)}'
    return {"expression": f"size({changed}) == 0", "messageExpression": message, "reason": "Forbidden"}


def _first_of_any(items: str, changed: str) -> str:
    return f"{items}.map(p, {changed}).filter(found, size(found) > 0).map(found, found[0])"


def _requiring(field: str, expression: str) -> Object:
    return {"expression": expression, "message": f"{field} may not be changed; {_WHO}", "reason": "Forbidden"}


def _multi_point(side: str, listed_under: str) -> str:
    """Return CEL for the names under `enabled` or `disabled` of multiPoint that affect more than the scoring."""

    def names_under(key: str) -> str:
        return f'p.{side}.?plugins.?multiPoint.?{key}.orValue([]).map(e, e.?name.orValue(""))'

    harmless = f"n in {json.dumps(ONLY_SCORING)}"
    if listed_under == "enabled":
        harmless += f' || (n in {json.dumps(WEIGHTED)} && !{names_under("disabled")}.exists(d, d == n || d == "*"))'
    return f"{names_under(listed_under)}.filter(n, !({harmless}))"


def _may(verb: str) -> str:
    resource = f'authorizer.group("{names.GROUP}").resource("{names.PLURAL}").name(request.name)'
    return f'{resource}.check("{verb}").allowed()'


def _validations() -> list[Object]:
    def metadata(field: str, empty: str = "{}") -> tuple[str, str]:
        return _part("dyn(object).metadata", field, empty), _part("dyn(oldObject).metadata", field, empty)

    def only_a_deleter_shrinks(field: str) -> Object:
        new, old = metadata(field, "[]")
        return _requiring(
            f"metadata.{field}", f"{new} == {old} || ({new}.all(each, each in {old}) && {_may('delete')})"
        )

    def keeps_multi_point(key: str) -> Object:
        is_same = f"{_multi_point('new', key)} == {_multi_point('old', key)}"
        return _requiring(f"the plugins in {at}plugins.multiPoint.{key}", f"variables.pairs.all(p, {is_same})")

    managers, earlier_managers = metadata("managedFields", "[]")
    is_unchanged = f"{earlier_managers}.exists(o, o.?manager == m.?manager && o.?time == m.?time)"
    is_gitops = f'm.?manager.orValue("") in {json.dumps(list(names.GITOPS_MANAGERS))}'

    def every_plugin(check: str) -> str:
        return f"variables.plugins.all(profile, profile.all(a, {check}))"

    profile = changed_keys("p.new", "p.old", ["plugins", "pluginConfig"])
    points = changed_keys(_part("p.new", "plugins"), _part("p.old", "plugins"), ["multiPoint", "preScore", "score"])
    args = changed_keys("a.new", "a.old", "variables.scoringArgs[?string(a.name)].orValue([])")
    named_args = f'p.filter(a, size({args}) > 0).map(a, string(a.name) + "].args." + string({args}[0]))'
    at = "spec.config.profiles[*]."
    return [
        _refusing("spec.", changed_keys("variables.newSpec", "variables.oldSpec", ["config", "ignoreWarnings"])),
        _requiring("the risks in spec.ignoreWarnings", f"{_accepted_risks('new')} == {_accepted_risks('old')}"),
        _refusing("spec.config.", changed_keys("variables.newConfig", "variables.oldConfig", ["profiles"])),
        _requiring(f"{at}schedulerName", "variables.newNames == variables.oldNames"),
        _refusing(at, _first_of_any("variables.pairs", profile)),
        _refusing(f"{at}plugins.", _first_of_any("variables.pairs", points)),
        keeps_multi_point("enabled"),
        keeps_multi_point("disabled"),
        _refusing(f"{at}pluginConfig[", _first_of_any("variables.plugins", named_args)),
        _requiring("a DoNotSchedule constraint", every_plugin(f"a.new{_HARD_CONSTRAINTS} == a.old{_HARD_CONSTRAINTS}")),
        _requiring("a required addedAffinity", every_plugin(f"a.new{_REQUIRED_AFFINITY} == a.old{_REQUIRED_AFFINITY}")),
        _refusing("the label ", changed_keys(*metadata("labels"), [])),
        _refusing("the annotation ", changed_keys(*metadata("annotations"), _ANNOTATIONS)),
        # A made-up owner reference would get the profile deleted. The garbage collector may delete profiles, so it may
        # remove references.
        only_a_deleter_shrinks("ownerReferences"),
        only_a_deleter_shrinks("finalizers"),
        # `history` would name the tool as the author, and `rollback` would refuse to act.
        _requiring("the field manager of Argo CD or Flux", f"{managers}.all(m, !({is_gitops}) || {is_unchanged})"),
    ]


def _policy(name: str, operation: str, **rules: object) -> list[Object]:
    conditions = [{"name": "may-not-escalate", "expression": f"!{_may('escalate')}"}]
    return policy_with_binding(
        name, profile_writes() | {"operations": [operation]}, matchConditions=conditions, **rules
    )


def delegation() -> list[Object]:
    variables = [{"name": name, "expression": variable} for name, variable in _variables().items()]
    never = {"expression": "false", "message": f"a profile may not be created; {_WHO}", "reason": "Forbidden"}
    return [
        *_policy(_NAME, "UPDATE", variables=variables, validations=_validations()),
        *_policy(f"{_NAME}-create", "CREATE", validations=[never]),
        *profile_roles(),
    ]
