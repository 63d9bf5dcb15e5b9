{{- /* What `gangkeeper serve` reads. */ -}}
{{- define "gangkeeper.values" -}}
{{- $values := pick .Values "tls" -}}
{{- range (include "gangkeeper.tables" . | fromYaml).settings -}}
{{- $values = merge $values (pick $.Values .) -}}
{{- end -}}
{{ toYaml $values }}
{{- end -}}

{{- /* The fields that the webhook's and the API's pods share. Takes (list $ component). */ -}}
{{- define "gangkeeper.pod" -}}
{{- $selector := include "gangkeeper.selector" . | fromYaml -}}
{{- $ := first . -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- range $.Values.topologySpreadConstraints }}
  - {{ merge (deepCopy .) (dict "labelSelector" (dict "matchLabels" $selector)) | toJson }}
  {{- else }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- toYaml $selector | nindent 8 }}
    matchLabelKeys: [pod-template-hash]
  {{- end }}
  {{- end }}
{{- end -}}

{{- /* Takes (list $ component). */ -}}
{{- define "gangkeeper.podLabels" -}}
{{ merge (include "gangkeeper.selector" . | fromYaml) (first .).Values.podLabels | toYaml }}
{{- end -}}

{{- /* The fields that their containers share. Each names its own port "https". */ -}}
{{- define "gangkeeper.container" -}}
{{- $image := .Values.image -}}
{{- $version := $image.digest | empty | ternary (print ":" ($image.tag | default .Chart.AppVersion)) (print "@" $image.digest) -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePath: /dev/termination-log
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
startupProbe:
  httpGet: {scheme: HTTPS, port: https, path: /healthz}
  periodSeconds: 2
  timeoutSeconds: 2
  successThreshold: 1
  failureThreshold: 150
livenessProbe:
  httpGet: {scheme: HTTPS, port: https, path: /healthz}
  periodSeconds: 10
  timeoutSeconds: 5
  successThreshold: 1
  failureThreshold: 6
{{- end -}}
