{{- if .Values.networkPolicy.enabled -}}
{{- $policies := list (dict "component" "webhook" "suffix" "" "ports" (list .Values.webhook.port) "from" .Values.networkPolicy.from) -}}
{{- if .Values.api.enabled -}}
{{- $policies = append $policies (dict "component" "api" "suffix" "-api" "ports" (list 8080 9090) "from" .Values.api.from) -}}
{{- end -}}
{{- range $policies }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gangkeeper.metadata" (list $ .suffix) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gangkeeper.selector" (list $ .component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range .ports }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with .from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- toYaml $.Values.networkPolicy.egress | nindent 4 }}
{{- end }}
{{- end }}
