{{- /*
A ValidatingAdmissionPolicy and its binding. Takes (list $ suffix rule spec), where `spec` is the rest of its spec as
YAML. The API server's defaults are written out, because matchConstraints is atomic: Argo CD and Flux would see drift.
*/ -}}
{{- define "gangkeeper.policy" -}}
{{- $ := first . -}}
{{- $name := print (include "gangkeeper.fullname" $) (index . 1) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {{ merge (index . 2) (dict "apiGroups" (list "") "apiVersions" (list "v1") "scope" "*") | toJson }}
  {{- last . | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end -}}

{{- /* Limits a policy to the webhook's own requests. */ -}}
{{- define "gangkeeper.onlyGangkeeper" -}}
matchConditions:
  - name: only-gangkeeper
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "gangkeeper.fullname" . }}'
{{- end -}}
