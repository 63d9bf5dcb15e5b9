{{- /* Each mode has its own Secret, so that changing modes never hands one to a second writer. */ -}}
{{- define "gangkeeper.tlsSecret" -}}
{{- $name := include "gangkeeper.fullname" . -}}
{{- if eq .Values.tls.mode "selfManaged" -}}
{{ $name }}-tls
{{- else if eq .Values.tls.mode "certManager" -}}
{{ $name }}-issued-tls
{{- else if has .Values.tls.provided.secretName (list (print $name "-tls") (print $name "-issued-tls")) -}}
{{ fail (printf "tls.provided.secretName: %q belongs to another tls.mode, and changing modes would delete or overwrite it. Use another name." .Values.tls.provided.secretName) }}
{{- else -}}
{{ required "tls.mode=provided needs tls.provided.secretName" .Values.tls.provided.secretName }}
{{- end -}}
{{- end -}}

{{- define "gangkeeper.caInjection" -}}
{{- if eq .Values.tls.mode "certManager" -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "gangkeeper.fullname" . }}
{{- end -}}
{{- end -}}

{{- define "gangkeeper.caBundle" -}}
{{- if eq .Values.tls.mode "provided" -}}
{{- $pem := .Values.tls.provided.caBundle -}}
{{- if contains "PRIVATE KEY" $pem -}}
{{ fail "tls.provided.caBundle holds a private key, which the webhook configurations would publish. Give only the CA's certificate." }}
{{- else if not (contains "-----BEGIN CERTIFICATE-----" $pem) -}}
{{ fail "tls.mode=provided needs tls.provided.caBundle as PEM: --set-file tls.provided.caBundle=ca.crt" }}
{{- end -}}
{{ b64enc $pem }}
{{- end -}}
{{- end -}}

{{- define "gangkeeper.checkClient" -}}
{{- $pem := .caBundle | default "" -}}
{{- if ne (empty $pem) (empty .commonName) -}}
{{ fail "tls.client.caBundle and tls.client.commonName go together. Set both, or neither." }}
{{- else if contains "PRIVATE KEY" $pem -}}
{{ fail "tls.client.caBundle holds a private key, which the ConfigMap would publish. Give only the CA's certificate." }}
{{- else if and $pem (not (contains "-----BEGIN CERTIFICATE-----" $pem)) -}}
{{ fail "tls.client.caBundle must be PEM: --set-file tls.client.caBundle=client-ca.crt" }}
{{- end -}}
{{- end -}}
