"""What a profile stores in the cluster, and typed views of it, for the operator, the webhook and the commands."""
