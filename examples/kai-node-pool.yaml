# KAI for the nodes and Pods labelled kai.scheduler/node-pool=training.
# Needs KAI's other components and `schedop manifests --with kai`.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: kai-training
spec:
  scheduler: kai
  version: v0.17.0
  flags:
    partition-label-value: training
    default-staleness-grace-period: 2m
  config:
    queueDepthPerAction:
      reclaim: 20
      preempt: 20
