{{- /* Kubernetes would fill a Secret of another type with the token of any service account in the namespace. */ -}}
{{- define "gangkeeper.secretPolicy" -}}
{{ include "gangkeeper.onlyGangkeeper" . }}
validations:
  - expression: object.type == 'Opaque'
    message: Gangkeeper may create only an Opaque Secret.
    reason: Forbidden
{{- end -}}

{{- $name := include "gangkeeper.fullname" . -}}
{{- if eq .Values.tls.mode "selfManaged" -}}
# The replicas fill it. Shipping it empty lets RBAC name it, and upgrades leave its data alone.
apiVersion: v1
kind: Secret
metadata:
  {{- include "gangkeeper.metadata" (list . "-tls") | nindent 2 }}
type: Opaque
---
{{ $rule := dict "operations" (list "CREATE") "resources" (list "secrets") -}}
{{ include "gangkeeper.policy" (list . "-secret" $rule (include "gangkeeper.secretPolicy" .)) }}
{{- else if eq .Values.tls.mode "certManager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ include "gangkeeper.tlsSecret" . }}
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toYaml | nindent 4 }}
{{- if not .Values.tls.certManager.issuerRef }}
---
# A self-signed leaf would be its own CA, and each renewal would break calls until every replica had the new one.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "gangkeeper.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-issuer-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "gangkeeper.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-issuer-ca
  duration: 87600h
  # With the same key, a renewed CA still vouches for the leaf in use.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "gangkeeper.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
