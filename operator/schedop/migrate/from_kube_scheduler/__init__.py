"""The second stage, for kube-scheduler and scheduler-plugins."""
