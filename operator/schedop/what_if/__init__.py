"""What a change would do to a cluster in which the running Pods stay where they are."""
