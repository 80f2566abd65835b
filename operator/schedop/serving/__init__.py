"""What the operator, the webhook and the guard share as servers: HTTP endpoints, logs and exit codes."""
