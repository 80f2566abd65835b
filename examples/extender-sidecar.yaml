# An extender that runs beside the scheduler. Only Pods that ask for example.com/fpga are sent to it.
apiVersion: schedop.io/v1alpha1
kind: SchedulerProfile
metadata:
  name: with-extender
spec:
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
            # With a probe, a broken extender fails the rollout and the old Pods keep serving.
            readinessProbe:
              tcpSocket: {port: 8888}
