{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: schedop
  namespace: schedop-system
  labels:
    app.kubernetes.io/part-of: schedop
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: schedop
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: http, protocol: TCP}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - {port: trial-proxy, protocol: TCP}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: schedop-schedulers
          podSelector:
            matchExpressions:
              - {key: schedop.io/trial, operator: Exists}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts | default (list 443 6443) }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
        # AKS gives Pods the API server by name.
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
{{- end }}
