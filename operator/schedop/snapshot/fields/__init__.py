"""The fields that a snapshot keeps of each kind, under Kubernetes' own names. All other fields are dropped."""
