{{- $name := include "gangkeeper.fullname" . -}}
{{- $selfManaged := eq .Values.tls.mode "selfManaged" -}}
{{- $tables := include "gangkeeper.tables" . | fromYaml -}}
{{- $read := dict "verbs" (list "get" "list" "watch") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
rules:
  # The objects that the checks look up.
  {{- range $tables.reads }}
  - {{ merge . $read | toJson }}
  {{- end }}
  {{- if required "nodes.watch must not be null" .Values.nodes.watch }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # The schedulers' configurations. This is not a Role, because a scheduler's namespace need not exist.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      {{- range $tables.configMaps }}
      - {{ required (print .section ".configMap must not be null") (get $.Values .section).configMap | base | quote }}
      {{- end }}
    verbs: [get, list, watch]
  # To check the token of a scrape that asks for the metrics of usage.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]

  # The workloads and their parts.
  {{- range $tables.kinds }}
  {{- range .reads }}
  - {{ merge . $read | toJson }}
  {{- end }}
  {{- end }}

  {{- if required "lifetime.suspendWorkloads must not be null" .Values.lifetime.suspendWorkloads }}
  # To requeue a job, and to stop it at its time limit. The admission policies in lifetime.yaml limit these rights.
  {{- range $tables.kinds }}
  {{- if .canBeStopped }}
  - {{ dict "apiGroups" .rule.apiGroups "resources" .rule.resources "verbs" (list "patch") | toJson }}
  {{- end }}
  {{- end }}
  {{- if dig "vcjob" true .Values.kinds }}
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [create]
  {{- end }}
  # To see whether a gang is broken, and since when a job has run.
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list]
  {{- end }}

  {{- range $tables.podGroups }}
  - {{ merge . (dict "verbs" (list "get" "list" "watch" "create" "patch" "delete")) | toJson }}
  {{- end }}
  {{- if .Values.kueue.mirror }}
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [create, patch]
  {{- end }}
  {{- if required "tpu.failCrashedTwins must not be null" .Values.tpu.failCrashedTwins }}
  # The admission policy in twins.yaml limits this to the activeDeadlineSeconds of split TPU pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if required "events.waitingSeconds must not be null" .Values.events.waitingSeconds }}
  # To say why a workload waits.
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list]
  {{- end }}
  {{- if $selfManaged }}

  # To keep caBundle right.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
rules:
  # RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  {{- if $selfManaged }}
  # A server-side apply names what it creates, so this rule covers it. It does not allow an ordinary create.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "gangkeeper.tlsSecret" . }}]
    verbs: [get, update, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gangkeeper.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
