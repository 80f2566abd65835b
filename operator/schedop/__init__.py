"""A Kubernetes operator that makes a scheduler's configuration a custom resource."""
