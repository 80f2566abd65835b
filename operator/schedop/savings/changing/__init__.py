"""A replay that starts from where the Pods are now, and then deletes and creates Pods and nodes."""
