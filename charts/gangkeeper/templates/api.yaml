{{- if .Values.api.enabled -}}
# Bound to no role: the API acts with each caller's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gangkeeper.metadata" (list . "-api") | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gangkeeper.metadata" (list . "-api") | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  selector:
    matchLabels:
      {{- include "gangkeeper.selector" (list . "api") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gangkeeper.podLabels" (list . "api") | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/values" (include "gangkeeper.values" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gangkeeper.fullname" . }}-api
      {{- include "gangkeeper.pod" (list . "api") | nindent 6 }}
      containers:
        - name: api
          args:
            - api
            - "--host={{ .Values.listenAddress }}"
            - --port=8080
            - --mcp-port=9090
            - --values=/etc/gangkeeper/config/values.yaml
            - --tls-cert=/etc/gangkeeper/tls/tls.crt
            - --tls-key=/etc/gangkeeper/tls/tls.key
            {{- range .Values.api.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8080, protocol: TCP}
            - {name: https-mcp, containerPort: 9090, protocol: TCP}
          {{- include "gangkeeper.container" . | nindent 10 }}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
            successThreshold: 1
            failureThreshold: 3
          resources:
            {{- toYaml .Values.api.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gangkeeper/config, readOnly: true}
            - {name: tls, mountPath: /etc/gangkeeper/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: {{ include "gangkeeper.fullname" . }}, defaultMode: 420}
        - name: tls
          secret:
            secretName: {{ required "api.enabled needs api.tls.secretName, since callers send their tokens" .Values.api.tls.secretName | quote }}
            defaultMode: 420
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gangkeeper.metadata" (list . "-api") | nindent 2 }}
    app.kubernetes.io/component: api
spec:
  selector:
    {{- include "gangkeeper.selector" (list . "api") | nindent 4 }}
  ports:
    - {name: https, port: 8080, protocol: TCP, targetPort: https}
    - {name: https-mcp, port: 9090, protocol: TCP, targetPort: https-mcp}
{{- end }}
