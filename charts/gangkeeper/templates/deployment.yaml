{{- $name := include "gangkeeper.fullname" . -}}
{{- $mounted := ne .Values.tls.mode "selfManaged" -}}
{{- if and .Values.hostNetwork (eq (int .Values.webhook.port) 10250) -}}
{{- fail "hostNetwork needs another webhook.port: the kubelet listens on 10250." -}}
{{- end -}}
{{- with .Values.tls.client }}{{ include "gangkeeper.checkClient" . }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
data:
  values.yaml: |
    {{- include "gangkeeper.values" . | nindent 4 }}
  {{- if eq .Values.tls.mode "provided" }}
  ca.crt: {{ .Values.tls.provided.caBundle | quote }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A new pod needs the port that the old one holds on its node, and there may be no other node for it.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "gangkeeper.selector" (list . "webhook") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gangkeeper.podLabels" (list . "webhook") | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/values" (include "gangkeeper.values" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- if not .Values.priorityClassName }}
      priorityClassName: {{ include "gangkeeper.priorityClass" . }}
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.webhook.shutdownDelaySeconds 35 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "gangkeeper.pod" (list . "webhook") | nindent 6 }}
      containers:
        - name: webhook
          args:
            - serve
            - --values=/etc/gangkeeper/config/values.yaml
            - --namespace={{ .Release.Namespace }}
            - --name={{ $name }}
            - "--host={{ .Values.listenAddress }}"
            - --port={{ .Values.webhook.port }}
            - --shutdown-delay={{ .Values.webhook.shutdownDelaySeconds }}
            {{- if $mounted }}
            - --cert-dir=/etc/gangkeeper/tls
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.webhook.port }}, protocol: TCP}
          {{- include "gangkeeper.container" . | nindent 10 }}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
            successThreshold: 1
            failureThreshold: 3
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gangkeeper/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $mounted }}
            - {name: tls, mountPath: /etc/gangkeeper/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}, defaultMode: 420}
        # Python loads keys only from files. In memory, they never reach the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- if $mounted }}
        - name: tls
          secret: {secretName: {{ include "gangkeeper.tlsSecret" . | quote }}, defaultMode: 420}
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gangkeeper.selector" (list . "webhook") | nindent 6 }}
{{- end }}
