"""Pure: an accepted profile in, Kubernetes objects out."""
