{{- if .Values.prometheusRule.enabled -}}
{{- $name := include "gangkeeper.fullname" . -}}
{{- $ours := printf "namespace=%q, service=%q" .Release.Namespace $name -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "gangkeeper.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: gangkeeper
      rules:
        - alert: GangkeeperDown
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica answers, so new workloads are refused in namespaces under enforce.
        - alert: GangkeeperHasNoLeader
          expr: max(gangkeeper_leader{ {{- $ours -}} }) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica holds the Lease, so new gangs get no PodGroup and stay Pending.
        - alert: GangkeeperReviewsFail
          # The second half catches the first failure, when the series has only just appeared.
          expr: >-
            sum by (hook, kind) (
              increase(gangkeeper_reviews_total{ {{- $ours }}, result="error"}[10m]) > 0
              or (gangkeeper_reviews_total{ {{- $ours }}, result="error"} > 0
                unless gangkeeper_reviews_total{ {{- $ours }}, result="error"} offset 10m)
            )
          labels: {severity: warning}
          annotations:
            summary: Reviews of {{ "{{ $labels.kind }}" }} end in an internal error. The log has the cause.
        - alert: GangkeeperIsSlow
          expr: >-
            histogram_quantile(0.99,
              sum by (hook, le) (rate(gangkeeper_review_duration_seconds_bucket{ {{- $ours -}} }[5m]))
            ) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: One {{ "{{ $labels.hook }}" }} review in a hundred takes over half a second.
        - alert: GangkeeperViewIsStale
          expr: max by (resource) (gangkeeper_view_staleness_seconds{ {{- $ours -}} }) > 120
          labels: {severity: warning}
          annotations:
            summary: The watch on {{ "{{ $labels.resource }}" }} has been failing for two minutes, so new gangs may get no PodGroup.
        - alert: GangkeeperControllerFails
          expr: sum by (controller) (rate(gangkeeper_controller_errors_total{ {{- $ours -}} }[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The {{ "{{ $labels.controller }}" }} controller keeps failing. See the log and the workloads' Events.
        - alert: GangkeeperKeepsRequeueing
          expr: max(gangkeeper_most_requeues_in_a_row{ {{- $ours -}} }) >= 3
          labels: {severity: warning}
          annotations:
            summary: A job has been requeued {{ "{{ $value }}" }} times in a row. Its Events with the reason Requeued say why.
        - alert: GangkeeperCertificateExpires
          {{- /* A week, unless certificates are so short-lived that a healthy one would come that close. */}}
          {{- $margin := eq .Values.tls.mode "selfManaged" | ternary (min 604800 (div .Values.tls.selfManaged.leafLifetimeSeconds 6)) 604800 }}
          expr: min(gangkeeper_certificate_expiry_timestamp_seconds{ {{- $ours -}} } > 0) - time() < {{ $margin }}
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The serving certificate expires in {{ "{{ $value | humanizeDuration }}" }} and has not been renewed.
        - alert: GangkeeperWouldRefuse
          {{- $refusals := printf `gangkeeper_findings_total{%s, severity="error", mode=~"warn|audit"}` $ours }}
          # Here too, the second half catches a series that has only just appeared.
          expr: >-
            sum by (code, mode) (
              increase({{ $refusals }}[1h]) > 0
              or ({{ $refusals }} > 0 unless {{ $refusals }} offset 1h)
            )
          labels: {severity: info}
          annotations:
            summary: Under enforce, workloads would have been refused with {{ "{{ $labels.code }}" }}.
{{- end }}
