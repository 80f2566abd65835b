"""Models of the workload controllers. Each is a pure function from a workload and its Pods to the next step."""
