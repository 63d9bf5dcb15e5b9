{{- /*
Gangkeeper may patch pods so that it can fail a split TPU pod in which one container has crashed: see docs/tpu.md.
RBAC cannot limit that right to some pods or to one field, so this admission policy does.
*/ -}}
{{- define "gangkeeper.twinsPolicy" -}}
{{ include "gangkeeper.onlyGangkeeper" . }}
variables:
  - {name: before, expression: dyn(oldObject)}
  - {name: after, expression: dyn(object)}
validations:
  - expression: oldObject.metadata.?labels['gangkeeper.io/split'].orValue('') == 'true'
    message: Gangkeeper may change only pods that have the label gangkeeper.io/split=true.
    reason: Forbidden
  - expression: >-
      [variables.before.spec, variables.after.spec].all(spec, spec.all(field,
        field == 'activeDeadlineSeconds' || variables.before.spec[?field] == variables.after.spec[?field]))
      && ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(field,
        variables.before.metadata[?field] == variables.after.metadata[?field])
    message: Gangkeeper may change only a pod's activeDeadlineSeconds.
    reason: Forbidden
{{- end -}}

{{- if .Values.tpu.failCrashedTwins -}}
{{- $rule := dict "operations" (list "UPDATE") "resources" (list "pods") -}}
{{ include "gangkeeper.policy" (list . "-twins" $rule (include "gangkeeper.twinsPolicy" .)) }}
{{- end }}
