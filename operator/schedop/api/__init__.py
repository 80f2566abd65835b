"""The SchedulerProfile resource, problems, and Kubernetes' own ways of reading values."""
