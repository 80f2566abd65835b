# Only for a cluster with several zones: in one zone, this profile puts whole workloads on one node.
# It fills one node in each zone before it uses the next, and so packs tighter than bin-packing.yaml.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: binpack-zones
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
          # Spreads each workload over the zones, but no longer over all nodes.
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
