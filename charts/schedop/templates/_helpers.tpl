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
