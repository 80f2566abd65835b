"""Puts the webhook together, and runs it until a signal."""

from prometheus_client import REGISTRY

from schedop.api import names
from schedop.kubeclient.client import Client
from schedop.kubeclient.informer import OptionalInformer
from schedop.serving.certificate_rotator import CertificateRotator
from schedop.serving.process import ExitCode
from schedop.serving.review_server import WATCH_SECONDS, ServerOptions, informers_for, serve_reviews
from schedop.webhook.admission import Admission
from schedop.webhook.reviews import Reviews
from schedop.webhook.router import Router

_CONFIGURATIONS = {
    "MutatingWebhookConfiguration": names.ROUTING_CONFIGURATION,
    "ValidatingWebhookConfiguration": names.ADMISSION_CONFIGURATION,
}


async def run_webhook(client: Client, options: ServerOptions) -> ExitCode:
    router = Router()
    REGISTRY.register(router)
    rotator = CertificateRotator(client, names.WEBHOOK_NAME, _CONFIGURATIONS, options.certificate_lifetime)
    informers = informers_for(client, [*router.stores, *rotator.stores])
    informers.append(OptionalInformer(client, router.device_classes, WATCH_SECONDS, lambda: None))
    return await serve_reviews(options, rotator, informers, Reviews(router, Admission(client)).handle)
