{{- define "schedop.operator" -}}
args: [run, "--listen=:8080", "--trial-proxy=$(POD_IP):8443", "--identity=$(POD_NAME)", "--log-format=json"]
env:
  - name: POD_NAME
    valueFrom:
      fieldRef:
        apiVersion: v1
        fieldPath: metadata.name
  - name: POD_IP
    valueFrom:
      fieldRef:
        apiVersion: v1
        fieldPath: status.podIP
  {{- with include "schedop.schedulerDefaults" . }}
  - name: SCHEDOP_SCHEDULER_DEFAULTS
    value: {{ quote . }}
  {{- end }}
ports:
  - name: http
    containerPort: 8080
  - name: trial-proxy
    containerPort: 8443
readinessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
{{- end -}}
{{ include "schedop.workload" (dict "root" . "name" "schedop" "container" "operator" "replicas" .Values.replicaCount) }}
