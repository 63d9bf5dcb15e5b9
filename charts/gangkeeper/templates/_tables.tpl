{{- /* The tables in generated.yaml, with only the kinds that are switched on. Read the result with fromYaml. */ -}}
{{- define "gangkeeper.tables" -}}
{{- $tables := .Files.Get "generated.yaml" | fromYaml -}}
{{- $switches := .Values.kinds -}}
{{- $enabled := list -}}
{{- range $kind := $tables.kinds -}}
{{- if dig $kind.name true $switches -}}
{{- $enabled = append $enabled $kind -}}
{{- range $kind.needs -}}
{{- if not (dig . true $switches) -}}
{{- fail (printf "kinds.%s needs kinds.%s, because it creates objects of that kind. Switch both on, or both off." $kind.name .) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- set $tables "kinds" $enabled | toYaml -}}
{{- end -}}
