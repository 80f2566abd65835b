# Places all Pods of a PodGroup or none. Needs the PodGroup CRD and `schedop manifests --with scheduler-plugins`.
# Pods join a group with the label scheduling.x-k8s.io/pod-group.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: gang
spec:
  scheduler: scheduler-plugins
  config:
    profiles:
      - plugins:
          multiPoint:
            enabled:
              - name: Coscheduling
            disabled:
              - name: PrioritySort  # Coscheduling sorts the queue itself
        pluginConfig:
          - name: Coscheduling
            args:
              permitWaitingTimeSeconds: 30
