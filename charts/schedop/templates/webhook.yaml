{{- define "schedop.webhook" -}}
args: [webhook, "--listen=:8080", "--listen-tls=:10250", "--drain=5", "--log-format=json"]
ports:
  - name: http
    containerPort: 8080
  - name: https
    containerPort: 10250
readinessProbe:
  tcpSocket: {port: https}
  periodSeconds: 2
volumeMounts:
  - name: key
    mountPath: /tmp
{{- end -}}
{{- if or .Values.with.routing .Values.with.admission }}
{{ include "schedop.workload" (dict "root" . "name" "schedop-webhook" "container" "webhook" "replicas" 2) }}
{{- end }}
