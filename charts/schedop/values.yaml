# The operator's image.
image:
  # Nothing can pull from registry.invalid. A released chart names the image that was published with it.
  repository: registry.invalid/schedop
  # The default is the chart's appVersion.
  tag: ""
  # With a digest, the tag is only for readers.
  digest: ""
  pullPolicy: ""

# These apply to the operator's Pods, and all but replicaCount to the webhook's. The guard has its own resources.
imagePullSecrets: []
replicaCount: 2
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi
tolerations: []
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# The default is the chart's own class, schedop.
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Keeps two schedulers from taking the same room. It sees every binding in the cluster.
guard:
  enabled: true
  resources:
    requests:
      cpu: 200m
      memory: 128Mi
    limits:
      memory: 512Mi

# For with.routing, with.admission and the guard. With hostNetwork, the guard takes each port plus one.
webhook:
  # Where the API server calls the webhook's Pods. On EKS Fargate, the kubelet has 10250, so use another port.
  port: 10250
  metricsPort: 8080
  # For a control plane that cannot reach Pods, as on EKS with an overlay network. Needs another port than 10250, and
  # makes the Pod Security level of schedop-system `privileged`.
  hostNetwork: false

podDisruptionBudget:
  enabled: true

# Limits the operator's Pods to DNS, the API server, calls from their trials and scrapes of their metrics.
networkPolicy:
  enabled: false
  # The ports that the API server itself listens on, behind its Service.
  apiServerPorts: [443, 6443]
  # NetworkPolicy peers that may scrape. Empty admits all.
  metricsFrom: []

# These apply to every scheduler's Pods. A profile's own values win. A change rolls the schedulers that it affects.
schedulerDefaults:
  # Takes the place of registry.k8s.io and ghcr.io in the schedulers' official images.
  registryMirror: ""
  # The Secrets must be in the namespace schedop-schedulers.
  imagePullSecrets: []
  tolerations: []
  nodeSelector: {}
  # The default is the chart's own class, schedop.
  priorityClassName: ""

with:
  scheduler-plugins: false
  kai: false
  monitoring: false
  # Each of these two also installs the webhook.
  routing: false
  admission: false
  # Needs Kubernetes 1.30.
  delegation: false

# For with.monitoring.
monitoring:
  # For each of its objects. kube-prometheus-stack selects by release: <its release's name>.
  labels: {}
  # A Secret in schedop-system whose key `token` may get /metrics. Without it, Prometheus uses its own token file.
  tokenSecret: ""
  # Where docs/guides/runbook.md can be read. Each alert links to its section there.
  runbookUrl: ""
