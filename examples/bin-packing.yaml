# Fills one node in each zone before it uses the next, so that an autoscaler can remove the empty ones.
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
          # Spreads each workload over the zones, but no longer over all nodes. Without it, or in a cluster with
          # one zone, many workloads end up on one node.
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
