"""A Kubernetes operator that makes a scheduler's configuration a custom resource."""

__version__ = "0.3.0"
