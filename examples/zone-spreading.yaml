# Spreads each workload evenly over the zones, unless its Pods have constraints of their own.
#
# Caution: node autoscalers do not see a default constraint. When one zone is full, they add no node, and Pods stay
# Pending. With an autoscaler, use ScheduleAnyway here, or put the constraint on the Pods. Without an autoscaler, add
# `ignoreWarnings: [HiddenFromAutoscalers]` under spec.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: zone-spread
spec:
  config:
    profiles:
      - pluginConfig:
          - name: PodTopologySpread
            args:
              defaultingType: List
              defaultConstraints:
                - maxSkew: 1
                  topologyKey: topology.kubernetes.io/zone
                  whenUnsatisfiable: DoNotSchedule
