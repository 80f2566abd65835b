"""Puts the guard together, and runs it until a signal."""

import time
from functools import partial

from aiohttp import web
from prometheus_client import Counter

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at
from schedop.guard.bindings import Binding, Guard, Outcome
from schedop.guard.reads import Reader
from schedop.kubeclient.client import Client
from schedop.serving.certificate_rotator import CertificateRotator
from schedop.serving.process import ExitCode
from schedop.serving.review_server import ServerOptions, informers_for, serve_reviews
from schedop.serving.reviews import answer_review, denial

_LARGEST_REVIEW, _LONGEST_NAME = 64 * 2**10, 253
_CONFLICT = 409
BINDINGS = Counter("schedop_guard_bindings", "The bindings that the guard was asked about.", ["outcome"])


async def run_guard(client: Client, options: ServerOptions) -> ExitCode:
    guard = Guard(Reader(client), time.time)
    for outcome in Outcome:
        BINDINGS.labels(outcome)  # Prometheus sees no increase in a series that starts at 1.
    configurations = {"ValidatingWebhookConfiguration": names.GUARD_NAME}
    rotator = CertificateRotator(client, names.GUARD_NAME, configurations, options.certificate_lifetime)
    informers = informers_for(client, [guard.scheduler_pods, guard.preemptors, *rotator.stores])

    async def handle(request: web.BaseRequest) -> web.Response:
        return await answer_review(request, partial(_review, guard), _LARGEST_REVIEW)

    return await serve_reviews(options, rotator, informers, handle, guard.forget_old_entries())


async def _review(guard: Guard, asked: Object) -> Object:
    binding = _binding_in(asked)
    if asked.get("dryRun"):
        is_the_check = (binding.namespace, binding.name) == (names.TEST_POD_NAMESPACE, names.GUARD_CHECK)
        return denial(_CONFLICT, "the guard is called") if is_the_check else {}
    outcome = Outcome.UNCHECKED
    try:
        outcome, refusal = await guard.decide(binding)
    finally:
        BINDINGS.labels(outcome).inc()
    return denial(_CONFLICT, refusal) if refusal else {}


def _binding_in(asked: Object) -> Binding:
    given = asked["namespace"], asked["object"]["metadata"]["name"], asked["object"]["target"]["name"]
    namespace, name, node = (str(text)[:_LONGEST_NAME] for text in given)
    # All profiles share one account, so only the Pod in the token tells their schedulers apart.
    pod_uid = list_at(asked, "userInfo", "extra", "authentication.kubernetes.io/pod-uid")
    return Binding(namespace, name, node, hash((dig(asked, "userInfo", "username"), *pod_uid)))
