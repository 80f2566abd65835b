{{- define "schedop.guard" -}}
{{- /* On the host's network, the guard may share a node with the webhook. */ -}}
{{ include "schedop.reviewServer" (dict "root" . "command" "guard" "portOffset" (ternary 1 0 .Values.webhook.hostNetwork)) }}
{{- end -}}
{{- if include "schedop.hasGuard" . }}
{{- $resources := dig "guard" "resources" dict .Values.AsMap }}
{{ include "schedop.workload" (dict "root" . "name" "schedop-guard" "container" "guard" "replicas" 1 "resources" $resources) }}
{{- end }}
