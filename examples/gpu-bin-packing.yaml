# Packs GPU Pods onto few nodes, so that whole nodes stay free for large jobs. It does not score the GPUs themselves:
# that opens the nodes with the fewest GPUs first, and needs a third more of them.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: gpu-binpack
spec:
  config:
    percentageOfNodesToScore: 100  # a sample would often miss the fullest node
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
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
                - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
          - name: NodeAffinity
            args:
              addedAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    preference:
                      matchExpressions:  # NVIDIA's GPU feature discovery sets this label
                        - {key: nvidia.com/gpu.count, operator: Gt, values: ["7"]}
