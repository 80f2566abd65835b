# Packs nodes up to 70% of measured CPU use. Needs metrics-server and `schedop manifests --with scheduler-plugins`.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: load-aware
spec:
  scheduler: scheduler-plugins
  config:
    profiles:
      - plugins:
          score:
            enabled:
              - name: TargetLoadPacking
            disabled:  # they score by requests, and would work against it
              - name: NodeResourcesFit
              - name: NodeResourcesBalancedAllocation
        pluginConfig:
          - name: TargetLoadPacking
            args:
              targetUtilization: 70
