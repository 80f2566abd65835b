{{- define "schedop.webhook" -}}
{{ include "schedop.reviewServer" (dict "root" . "command" "webhook" "portOffset" 0) }}
{{- end -}}
{{- if or .Values.with.routing .Values.with.admission }}
{{ include "schedop.workload" (dict "root" . "name" "schedop-webhook" "container" "webhook" "replicas" 2) }}
{{- end }}
