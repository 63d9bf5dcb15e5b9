{{- if .Values.serviceMonitor.enabled -}}
{{- $name := include "gangkeeper.fullname" . -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "gangkeeper.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "gangkeeper.selector" (list . "webhook") | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      # In the metrics of usage, `namespace` is the workload's and must not be replaced by the release's.
      honorLabels: true
      authorization:
        type: Bearer
        credentials: {name: {{ $name }}-metrics, key: token}
      interval: {{ .Values.serviceMonitor.interval }}
      tlsConfig:
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
        ca:
          {{- if eq .Values.tls.mode "provided" }}
          configMap: {name: {{ $name }}, key: ca.crt}
          {{- else }}
          secret: {name: {{ include "gangkeeper.tlsSecret" . }}, key: ca.crt}
          {{- end }}
---
# The metrics of usage need a token. Some Prometheus installations reject a ServiceMonitor that reads their own token
# from a file, so it gets an account that has no other right.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gangkeeper.metadata" (list . "-metrics") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gangkeeper.metadata" (list . "-metrics") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-metrics
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-metrics}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-metrics, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
