# Fills one node's GPUs before it uses the next, so that whole nodes stay free for large jobs.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: gpu-binpack
spec:
  config:
    profiles:
      - plugins:
          multiPoint:
            enabled:
              - name: NodeResourcesFit
                weight: 10  # outweighs the default plugins that spread
        pluginConfig:
          - name: NodeResourcesFit
            args:
              scoringStrategy:
                type: MostAllocated
                resources:
                  - {name: nvidia.com/gpu, weight: 10}
                  - {name: cpu, weight: 1}
                  - {name: memory, weight: 1}
