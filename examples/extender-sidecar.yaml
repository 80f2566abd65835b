# An extender that runs beside the scheduler. Only Pods that ask for example.com/fpga are sent to it.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: with-extender
spec:
  # Node autoscalers do not ask an extender, so they add no node for a Pod that the extender refuses.
  ignoreWarnings: [HiddenFromAutoscalers]
  config:
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        nodeCacheCapable: true
        managedResources:
          - {name: example.com/fpga, ignoredByScheduler: true}
  workload:
    podTemplate:
      spec:
        containers:
          - name: extender
            image: registry.example/fpga-extender:1.0  # yours
            # With this, neither a proof nor a rollout goes on before the extender listens.
            readinessProbe:
              tcpSocket: {port: 8888}
