"""The policy that lets a webhook's account change only the caBundle of its configurations. RBAC cannot say that."""

from schedop.api import names
from schedop.gojson.values import Object
from schedop.install.policies import changed_keys, policy_with_binding

# The first minor of Kubernetes with ValidatingAdmissionPolicies.
POLICIES_SINCE = 30
# The API server sets these on every update.
_SET_BY_THE_SERVER = ["generation", "managedFields", "resourceVersion"]


def _is_unchanged(new: str, old: str, allowed: list[str]) -> str:
    return f"size({changed_keys(f'dyn({new})', f'dyn({old})', allowed)}) == 0"


def webhook_policy(name: str) -> list[Object]:
    account = f"system:serviceaccount:{names.OPERATOR_NAMESPACE}:{name}"
    has_same_hooks = "variables.new.map(h, h.name) == variables.old.map(h, h.name)"
    hook = _is_unchanged("n", "o", ["clientConfig"])
    client = _is_unchanged("n.clientConfig", "o.clientConfig", ["caBundle"])
    expressions = [
        _is_unchanged("object.metadata", "oldObject.metadata", _SET_BY_THE_SERVER),
        f"{has_same_hooks} && variables.new.all(n, variables.old.all(o, n.name != o.name || ({hook} && {client})))",
    ]
    message = f"{name} may change only the caBundle of its webhook configurations"
    updates = {
        "apiGroups": ["admissionregistration.k8s.io"],
        "apiVersions": ["*"],
        "resources": ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
        "scope": "Cluster",
        "operations": ["UPDATE"],
    }
    return policy_with_binding(
        name,
        updates,
        matchConditions=[{"name": "by-the-webhook", "expression": f'request.userInfo.username == "{account}"'}],
        variables=[
            {"name": "new", "expression": "dyn(object).?webhooks.orValue([])"},
            {"name": "old", "expression": "dyn(oldObject).?webhooks.orValue([])"},
        ],
        validations=[
            {"expression": expression, "message": message, "reason": "Forbidden"} for expression in expressions
        ],
    )
