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
      interval: {{ .Values.serviceMonitor.interval }}
      tlsConfig:
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
        ca:
          {{- if eq .Values.tls.mode "provided" }}
          configMap: {name: {{ $name }}, key: ca.crt}
          {{- else }}
          secret: {name: {{ include "gangkeeper.tlsSecret" . }}, key: ca.crt}
          {{- end }}
{{- end }}
