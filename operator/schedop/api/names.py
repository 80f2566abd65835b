"""Names that appear in a cluster."""

import re

GROUP = "schedop.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "SchedulerProfile"
PLURAL = "schedulerprofiles"

OPERATOR_NAMESPACE = "schedop-system"
SCHEDULER_NAMESPACE = "schedop-schedulers"
TEST_POD_NAMESPACE = "schedop-probes"
OPERATOR_NAME = "schedop"
# The name of the webhook's Deployment, Service, account and Secret.
WEBHOOK_NAME = "schedop-webhook"
# The API server calls mutating webhooks in the order of these names, and a route must see what the others decided.
ROUTING_CONFIGURATION = "zzz-schedop-routing"
ADMISSION_CONFIGURATION = "schedop-admission"
# The name of the guard's Deployment, Service, account, Secret and webhook configuration.
GUARD_NAME = "schedop-guard"
# The name of a Pod that does not exist. The operator binds it in a dry run, to check that the guard is called.
GUARD_CHECK = "schedop-guard-check"
PRIORITY_CLASS = "schedop"

PROFILE_LABEL = f"{GROUP}/profile"
REVISION_LABEL = f"{GROUP}/revision"
# On a trial's Pod and its ConfigMap, in place of the profile label: the profile's name.
TRIAL_LABEL = f"{GROUP}/trial"
# The label by which a Service selects the plain test Pod, so that default spread constraints apply to that Pod.
TEST_POD_LABEL = f"{GROUP}/probe"
# The audience of a trial's token. The API server accepts no token with this audience.
TRIAL_PROXY_AUDIENCE = f"{GROUP}/trial-proxy"
# The field managers of the tools that would undo an edit which is not in git.
GITOPS_MANAGERS = {
    "argocd-controller": "Argo CD",
    "argocd-application-controller": "Argo CD",
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
}
# On a canary: the name of its profile.
CANARY_LABEL = f"{GROUP}/canary"
# With the value "false", on a namespace or a Pod: it is never routed.
ROUTE_LABEL = f"{GROUP}/route"
# Both the name of the Pod whose dry run checks the webhook, and the scheduler name that the webhook gives it.
ROUTE_CHECK = "schedop-route-check"
# On a profile: any new value tries a spec again that failed its proof or was rolled back.
RETRY_ANNOTATION = f"{GROUP}/retry"
# On a suspended profile that `schedop adopt` has created for its proof: the UID of the Deployment to adopt.
ADOPTION_PROOF_ANNOTATION = f"{GROUP}/adoption-proof"
# On a hand-written Deployment: how to undo an adoption that is under way, and then the profile that took over.
ADOPTING_ANNOTATION, ADOPTED_BY_ANNOTATION = f"{GROUP}/adopting", f"{GROUP}/adopted-by"
# On the profile that took over: the UID of the hand-written Deployment.
ADOPTED_FROM_ANNOTATION = f"{GROUP}/adopted-from"
# On a Pod whose scheduler name comes from a route: that name.
ROUTED_ANNOTATION = f"{GROUP}/routed"
# On each child, in place of an owner reference: the name of its profile. So the scheduler can outlast the profile.
CHILD_OF_ANNOTATION = f"{GROUP}/child-of"
UNIQUE_NAMES_ANNOTATION = f"{GROUP}/claims"
# On the Deployment: the generation that our last write gave it. Any other generation is drift.
GENERATION_ANNOTATION = f"{GROUP}/generation"
# On the Deployment, which hands it down to the ReplicaSet: a spare copy of the revision's spec.
SPEC_ANNOTATION = f"{GROUP}/spec"
# On the Deployment while it steps back in order to scale down.
MAKING_ROOM_ANNOTATION = f"{GROUP}/making-room"
RESTARTED_ANNOTATION = "kubectl.kubernetes.io/restartedAt"

DEFAULT_SCHEDULER = "default-scheduler"
# With the autoscaling profile optimize-utilization, GKE gives this name to the Pods that name no scheduler.
GKE_SCHEDULER = "gke.io/optimize-utilization-scheduler"
DEFAULT_SCHEDULERS = (DEFAULT_SCHEDULER, GKE_SCHEDULER)
HOST_LABEL = "kubernetes.io/hostname"
OS_LABEL = "kubernetes.io/os"

CONTAINER = "scheduler"
CONFIG_VOLUME = "schedop-config"
CONFIG_FOLDER = "/etc/schedop"
CONFIG_KEY = "config.yaml"
# Where Kubernetes clients look for their Pod's token and for the API server's certificate.
ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
CONFIG_FILE = f"{CONFIG_FOLDER}/{CONFIG_KEY}"

NAME_LIMIT = 40
NAME_PATTERN = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
NAME_RULE = (
    f"the name must be a DNS label of at most {NAME_LIMIT} characters: "
    "lower-case letters, digits and '-', starting and ending with a letter or digit"
)


def is_profile_name(text: str) -> bool:
    return len(text) <= NAME_LIMIT and re.fullmatch(NAME_PATTERN, text) is not None


def adoption_lease(deployment_uid: str) -> str:
    """Return the name of the Lease that a run of `schedop adopt` holds."""
    return f"adoption-{deployment_uid}"


def child_name(profile: str) -> str:
    """Return the name of a profile's children.

    The prefix is needed because a Service's name cannot start with a digit.
    """
    return f"schedop-{profile}"


def removal_command(profile: str) -> str:
    """Return the command that ends a deleted profile's scheduler at once. The operator then removes the rest."""
    return f"kubectl delete deployment {child_name(profile)} -n {SCHEDULER_NAMESPACE}"
