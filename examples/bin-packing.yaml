# Prefers the fullest nodes, so that an autoscaler can remove the empty nodes, and keeps a workload's Pods apart.
# Pods opt in with `schedulerName: binpack`. `schedop simulate` shows what it would do to your cluster.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: binpack
spec:
  config:
    profiles:
      - plugins:
          multiPoint:
            disabled:
              - name: NodeResourcesBalancedAllocation  # pulls Pods towards emptier nodes
        pluginConfig:
          - name: NodeResourcesFit
            args:
              scoringStrategy:
                type: MostAllocated
          # A node that lacks either label gets no spreading at all. So without zone labels, remove the first constraint.
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
                - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
