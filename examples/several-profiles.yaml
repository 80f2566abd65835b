# One scheduler that serves two names. Its profiles share one view of the nodes, so they never race each other.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: workloads
spec:
  config:
    profiles:
      - schedulerName: services  # spreads, as the default scheduler does
      - schedulerName: batch  # packs
        percentageOfNodesToScore: 100
        plugins:
          multiPoint:
            disabled:
              - name: NodeResourcesBalancedAllocation
        pluginConfig:
          - name: NodeResourcesFit
            args:
              scoringStrategy:
                type: MostAllocated
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
                - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
