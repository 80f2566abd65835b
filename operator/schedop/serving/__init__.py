"""What the operator and the webhook share as servers: HTTP endpoints, logs and exit codes."""
