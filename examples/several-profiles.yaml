# One scheduler that serves two names. Its profiles share one view of the nodes, so they never race each other.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: workloads
spec:
  config:
    profiles:
      - schedulerName: services
      - schedulerName: batch
        percentageOfNodesToScore: 100
        plugins:
          score:
            disabled:
              - name: "*"
            enabled:
              - name: NodeResourcesFit
        pluginConfig:
          - name: NodeResourcesFit
            args:
              scoringStrategy:
                type: MostAllocated
