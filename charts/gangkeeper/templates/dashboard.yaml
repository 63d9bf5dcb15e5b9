{{- if .Values.dashboard.enabled -}}
{{- $name := include "gangkeeper.fullname" . -}}
{{- /* In the metrics of usage, `namespace` is the workload's. So only the Service's name picks out this release. */ -}}
{{- $service := printf "service=%q" $name -}}
{{- $ours := printf "namespace=%q, %s" .Release.Namespace $service -}}
{{- $teams := printf `%s, namespace=~"$namespace"` $service -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" -}}
{{- $panels := list -}}
{{- range $index, $panel := .Files.Get "dashboard.yaml" | fromYamlArray }}
  {{- $targets := list }}
  {{- range $number, $query := .queries }}
    {{- $expr := .expr | replace "OURS" $ours | replace "TEAMS" $teams }}
    {{- $targets = append $targets (dict "refId" (printf "Q%d" $number) "expr" $expr "legendFormat" .legend "instant" (eq $panel.type "bargauge")) }}
  {{- end }}
  {{- $place := dict "x" (mul (mod $index 3) 8) "y" (mul (div $index 3) 8) "w" 8 "h" 8 }}
  {{- $fields := dict "defaults" (dict "unit" .unit "min" 0) "overrides" list }}
  {{- $panels = append $panels (dict "id" (add1 $index) "type" .type "title" .title "description" .description "datasource" $source "gridPos" $place "fieldConfig" $fields "targets" $targets) }}
{{- end }}
{{- $namespaces := printf "label_values(gangkeeper_accelerators_held{%s}, namespace)" $service -}}
{{- $variables := list
  (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus")
  (dict "name" "namespace" "label" "Namespace" "type" "query" "datasource" $source "query" $namespaces "refresh" 2 "multi" true "includeAll" true "allValue" ".*" "current" (dict "text" "All" "value" "$__all")) -}}
{{- $uid := printf "gangkeeper-%s" (printf "%s/%s" .Release.Namespace $name | sha256sum | trunc 8) -}}
# Grafana's sidecar loads the dashboards in the ConfigMaps that have its label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (include "gangkeeper.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  {{ $name }}.json: |
    {{- dict "uid" $uid "title" "Gangkeeper" "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-24h" "to" "now") "templating" (dict "list" $variables) "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}
