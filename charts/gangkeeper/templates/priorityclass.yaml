{{- /* Any pod may name any PriorityClass, so a policy keeps other namespaces from using this one to jump the queue. */ -}}
{{- define "gangkeeper.priorityPolicy" -}}
matchConditions:
  - name: names-the-class
    expression: object.spec.?priorityClassName.orValue('') == '{{ include "gangkeeper.priorityClass" . }}'
validations:
  - expression: request.namespace == '{{ .Release.Namespace }}'
    message: The priority class {{ include "gangkeeper.priorityClass" . }} is only for Gangkeeper's own pods. Use another class.
    reason: Forbidden
{{- end -}}

{{- if not .Values.priorityClassName -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "gangkeeper.priorityClass" . }}
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
description: Keeps jobs from preempting Gangkeeper's webhook. It is not for jobs.
# This is the highest value that a class outside Kubernetes' own may have.
value: 1000000000
# A rollout must not evict one pod of a running gang to make room for a replica.
preemptionPolicy: Never
---
{{ $rule := dict "operations" (list "CREATE") "resources" (list "pods") -}}
{{ include "gangkeeper.policy" (list . "-priority" $rule (include "gangkeeper.priorityPolicy" .)) }}
{{- end }}
