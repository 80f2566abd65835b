{{- define "schedop.image" -}}
{{- $image := .Values.image -}}
{{- $tag := $image.tag | default (ternary .Chart.AppVersion "" (empty $image.digest)) -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
{{ $image.repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{/* The defaults that are set, as JSON, or nothing. */}}
{{- define "schedop.schedulerDefaults" -}}
{{- $set := dict -}}
{{- range $key, $value := .Values.schedulerDefaults -}}
{{- if $value }}{{ $_ := set $set $key $value }}{{ end -}}
{{- end -}}
{{- if $set }}{{ toJson $set }}{{ end -}}
{{- end -}}

{{/*
Not empty if this release is to manage the namespace. It leaves alone one that another made or that Helm is about to
make, and never lets go of its own. `helm template` sees no cluster and always includes it, or Argo CD would prune it.
*/}}
{{- define "schedop.managesNamespace" -}}
{{- $release := .root.Release -}}
{{- $live := lookup "v1" "Namespace" "" .name -}}
{{- $notes := dig "metadata" "annotations" dict $live -}}
{{- if $live -}}
{{- if and (eq (get $notes "meta.helm.sh/release-name") $release.Name) (eq (get $notes "meta.helm.sh/release-namespace") $release.Namespace) }}yes{{ end -}}
{{- else if or (ne .name $release.Namespace) (not (lookup "v1" "Namespace" "" "default")) -}}
yes
{{- end -}}
{{- end -}}

{{/* Not empty unless the guard is switched off. After `helm upgrade --reuse-values`, the value may be missing. */}}
{{- define "schedop.hasGuard" -}}
{{- if dig "guard" "enabled" true .Values.AsMap }}yes{{ end -}}
{{- end -}}

{{/* The arguments, ports and readiness probe of the webhook or the guard. */}}
{{- define "schedop.reviewServer" -}}
{{- if and .root.Values.webhook.hostNetwork (eq (int .root.Values.webhook.port) 10250) }}
{{- fail "with webhook.hostNetwork, set webhook.port too: the kubelet has the port 10250 on every node" }}
{{- end }}
{{- $port := add .root.Values.webhook.port .portOffset }}
{{- $metricsPort := add .root.Values.webhook.metricsPort .portOffset -}}
args: [{{ .command }}, "--listen=:{{ $metricsPort }}", "--listen-tls=:{{ $port }}", "--drain=5", "--log-format=json"]
ports:
  - name: http
    containerPort: {{ $metricsPort }}
  - name: https
    containerPort: {{ $port }}
readinessProbe:
  tcpSocket: {port: https}
  periodSeconds: 2
{{- end -}}
