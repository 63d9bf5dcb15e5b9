{{- if .Values.status.clusterRole -}}
{{- $tables := .Files.Get "generated.yaml" | fromYaml -}}
# The rights that `gangkeeper status` needs. The chart binds this role to nobody: see docs/status.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "gangkeeper.fullname" . }}-status
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
rules:
  {{- range $tables.statusReads }}
  - {{ merge . (dict "verbs" (list "list")) | toJson }}
  {{- end }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      {{- range $tables.configMaps }}
      - {{ (get $.Values .section).configMap | base | quote }}
      {{- end }}
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "gangkeeper.fullname" . }}]
    verbs: [get]
  # With only a RoleBinding, this lets a user read the labels of the one namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
{{- end }}
