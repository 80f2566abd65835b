"""What schedop's ValidatingAdmissionPolicies have in common."""

import json

from schedop.gojson.values import Object
from schedop.install.rbac import manifest
from schedop.install.webhook import API

# `matchConstraints` is replaced as a whole, so a default that is left out would show as drift.
_MATCHING: Object = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}


def changed_keys(new: str, old: str, allowed: list[str] | str) -> str:
    """Return CEL for the keys in which two maps differ, except the allowed keys."""
    listed = allowed if isinstance(allowed, str) else json.dumps(allowed)
    keys = f"({new}.map(k, k) + {old}.map(k, k))"
    return f"{keys}.filter(k, !(k in {listed}) && !(k in {new} && k in {old} && {new}[k] == {old}[k]))"


def policy_with_binding(name: str, resource_rule: Object, **fields: object) -> list[Object]:
    spec = {"failurePolicy": "Fail", "matchConstraints": _MATCHING | {"resourceRules": [resource_rule]}, **fields}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest(API, "ValidatingAdmissionPolicy", name, spec=spec),
        manifest(API, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]
