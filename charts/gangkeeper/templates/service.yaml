apiVersion: v1
kind: Service
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    {{- include "gangkeeper.selector" (list . "webhook") | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      protocol: TCP
      targetPort: https
