{{- /* Short enough to leave room for "-api" in a Service's name. */ -}}
{{- define "gangkeeper.fullname" -}}
{{- $name := contains "gangkeeper" .Release.Name | ternary .Release.Name (printf "%s-gangkeeper" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 59 | trimAll "-" -}}
{{- end -}}

{{- define "gangkeeper.priorityClass" -}}
{{ include "gangkeeper.fullname" . }}-webhook
{{- end -}}

{{- define "gangkeeper.labels" -}}
app.kubernetes.io/name: gangkeeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "gangkeeper-%s" .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end -}}

{{- /* The name, namespace and labels of a namespaced object. Takes (list $ suffix). */ -}}
{{- define "gangkeeper.metadata" -}}
{{- $ := first . -}}
name: {{ include "gangkeeper.fullname" $ }}{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "gangkeeper.labels" $ | nindent 2 }}
{{- end -}}

{{- /* The labels of one component's pods. Takes (list $ component). */ -}}
{{- define "gangkeeper.selector" -}}
app.kubernetes.io/name: gangkeeper
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}
