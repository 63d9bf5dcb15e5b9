{{- /*
Gangkeeper may patch pods so that it can fail a split TPU pod in which one container has crashed: see docs/tpu.md.
RBAC cannot limit that right to some pods or to one field, so this admission policy does.
*/ -}}
{{- if dig "failCrashedTwins" true (.Values.tpu | default dict) -}}
{{- $account := include "gangkeeper.fullname" . -}}
{{- $name := print $account "-twins" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: only-gangkeeper
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
