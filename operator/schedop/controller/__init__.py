"""The operator: the code that talks to a cluster."""
