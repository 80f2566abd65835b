{{/* The Deployment, Service and budget of the operator, the webhook or the guard. */}}
{{- define "schedop.workload" -}}
{{- $name := .name }}{{ $container := .container }}{{ $replicas := .replicas }}{{ $values := .root.Values.AsMap -}}
{{- $resources := .resources | default $values.resources -}}
{{- $onHost := and (ne $container "operator") $values.webhook.hostNetwork -}}
{{- with .root -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: schedop-system
  labels:
    app.kubernetes.io/part-of: schedop
spec:
  replicas: {{ $replicas }}
  {{- if $onHost }}
  # A new Pod cannot share a node's ports with an old Pod.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" $name) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | default "schedop" | quote }}
      {{- if $onHost }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "nodeSelector" "imagePullSecrets" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: {{ $name }}
      volumes:
        - name: key
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
      containers:
        - name: {{ $container }}
          image: {{ include "schedop.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          {{- include (print "schedop." $container) . | nindent 10 }}
          volumeMounts:
            - name: key
              mountPath: /tmp
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          startupProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 300
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: schedop-system
  labels:
    app.kubernetes.io/part-of: schedop
    app.kubernetes.io/name: {{ $name }}
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
    - name: http
      port: 8080
      targetPort: http
    {{- if ne $container "operator" }}
    - name: https
      port: 443
      targetPort: https
    {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: schedop-system
  labels:
    app.kubernetes.io/part-of: schedop
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
{{- end }}
{{- end -}}
