# Fills one node before it uses the next, so that an autoscaler can remove the empty ones.
# Pods opt in with `schedulerName: binpack`.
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
          - name: PodTopologySpread
            args:
              defaultingType: List  # spread only the Pods that ask for it
