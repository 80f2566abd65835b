{{- define "schedop.webhook" -}}
{{- $port := .Values.webhook.port | int }}
{{- $metricsPort := .Values.webhook.metricsPort | int }}
{{- if and .Values.webhook.hostNetwork (eq $port 10250) }}
{{- fail "with webhook.hostNetwork, set webhook.port too: the kubelet has the port 10250 on every node" }}
{{- end -}}
args: [webhook, "--listen=:{{ $metricsPort }}", "--listen-tls=:{{ $port }}", "--drain=5", "--log-format=json"]
ports:
  - name: http
    containerPort: {{ $metricsPort }}
  - name: https
    containerPort: {{ $port }}
readinessProbe:
  tcpSocket: {port: https}
  periodSeconds: 2
{{- end -}}
{{- if or .Values.with.routing .Values.with.admission }}
{{ include "schedop.workload" (dict "root" . "name" "schedop-webhook" "container" "webhook" "replicas" 2) }}
{{- end }}
