# Spreads each workload evenly over the zones, unless its Pods have constraints of their own.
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
