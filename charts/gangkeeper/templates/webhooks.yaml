{{- /*
Each entry is one row of the outage table in docs/operations.md: which requests reach us, and what becomes of them
while we are down. No entry has a caBundle unless the values supply one, so GitOps tools have nothing to fight over.
*/ -}}
{{- $name := include "gangkeeper.fullname" . -}}
{{- $mode := .Values.defaults.mode | lower -}}

{{- /* Selectors are case-sensitive and the mode is not, so they list every spelling of a mode. */ -}}
{{- $spellings := dict -}}
{{- range $word := list "disabled" "off" "warn" "audit" "enforce" -}}
{{- $starts := list "" -}}
{{- range $letter := splitList "" $word -}}
{{- $longer := list -}}
{{- range $starts }}{{ $longer = concat $longer (list (print . $letter) (print . (upper $letter))) }}{{ end -}}
{{- $starts = $longer -}}
{{- end -}}
{{- $_ := set $spellings $word $starts -}}
{{- end -}}
{{- $off := concat $spellings.disabled $spellings.off -}}
{{- $lenient := concat $spellings.warn $spellings.audit -}}
{{- $exempt := concat (list .Release.Namespace "kube-system" "kube-public" "kube-node-lease") .Values.exemptNamespaces | uniq -}}
{{- $anywhere := list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $exempt) -}}
{{- $labelled := dict "key" "gangkeeper.io/mode" "operator" "Exists" -}}
{{- $governed := append $anywhere (dict "key" "gangkeeper.io/mode" "operator" "NotIn" "values" $off) -}}
{{- $enforced := append $anywhere (dict "key" "gangkeeper.io/mode" "operator" "NotIn" "values" (concat $off $lenient)) -}}
{{- $advised := append $anywhere (dict "key" "gangkeeper.io/mode" "operator" "In" "values" $lenient) -}}
{{- if has $mode $off }}{{ $governed = append $governed $labelled }}{{ end -}}
{{- if ne $mode "enforce" }}{{ $enforced = append $enforced $labelled }}{{ end -}}
{{- if has $mode $lenient -}}
{{- $advised = append $anywhere (dict "key" "gangkeeper.io/mode" "operator" "NotIn" "values" (concat $off $spellings.enforce)) -}}
{{- end -}}

{{- $pods := dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods") -}}
{{- $jobs := dict "apiGroups" (list "batch") "apiVersions" (list "v1") "resources" (list "jobs") -}}
{{- $tables := include "gangkeeper.tables" . | fromYaml -}}
{{- $ours := list -}}
{{- $explicit := list -}}
{{- $templates := list -}}
{{- $childRules := list -}}
{{- $jobOwners := list -}}
{{- $operated := list -}}
{{- $operatedRules := list -}}
{{- $sizeRules := list -}}
{{- range $tables.kinds -}}
{{- $isThisKind := printf "o.kind == '%s' && o.apiVersion.startsWith('%s/')" .kind (first .rule.apiGroups) -}}
{{- if .isTemplate }}{{ $templates = append $templates .rule -}}
{{- else if .hasExplicitGroup }}{{ $explicit = append $explicit .rule }}{{ else }}{{ $ours = append $ours .rule }}{{ end -}}
{{- if has .rule (list $pods $jobs) }}{{ $childRules = append $childRules .rule }}{{ end -}}
{{- if .hasRoleJobs }}{{ $jobOwners = append $jobOwners $isThisKind }}{{ end -}}
{{- if .hasOperator }}{{ $operated = append $operated $isThisKind }}{{ $operatedRules = append $operatedRules .rule }}{{ end -}}
{{- if .sizeSubresource -}}
{{- $resource := printf "%s/%s" (first .rule.resources) .sizeSubresource -}}
{{- $sizeRules = append $sizeRules (merge (dict "resources" (list $resource)) .rule) -}}
{{- end -}}
{{- end -}}
{{- $operators := .Values.operatorUsers -}}

{{- /* Only the requesting user lets anything skip us: no field that a user can write does. */ -}}
{{- $owners := "object.metadata.?ownerReferences.orValue([])" -}}
{{- $trustedPod := printf "(object.kind == 'Pod' && request.userInfo.username in ['system:serviceaccount:kube-system:job-controller', 'system:kube-controller-manager'] && %s.exists(o, o.apiVersion == 'batch/v1' && o.kind == 'Job'))" $owners -}}
{{- if and $operators $operated -}}
{{- $trustedPod = printf "(%s || object.kind == 'Pod' && request.userInfo.username in %s && %s.exists(o, o.?controller.orValue(false) && (%s)))" $trustedPod (toJson $operators) $owners (join " || " $operated) -}}
{{- end -}}
{{- /* A record can be written into a child's template with no review. Its pods must lose that record. */ -}}
{{- $trustedPod = printf "(%s && !('gangkeeper.io/admitted' in object.metadata.?labels.orValue({})))" $trustedPod -}}
{{- $us := printf "(request.userInfo.username == 'system:serviceaccount:%s:%s')" .Release.Namespace $name -}}
{{- $ourGroup := printf "(object.kind == 'PodGroup' && %s)" $us -}}
{{- $child := printf "%s.exists(o, o.?controller.orValue(false) && (object.kind == 'Pod' || object.apiVersion == 'batch/v1' && (%s)))" $owners (join " || " $jobOwners | default "false") -}}
{{- /* Finalizers and status never wait for us. */ -}}
{{- $changed := "(object.?spec != oldObject.?spec || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations != oldObject.metadata.?annotations)" -}}
{{- /* During a requeue, a user's own suspend changes nothing, but must be seen. */ -}}
{{- $maySuspend := "oldObject.metadata.?labels[?'gangkeeper.io/suspended'].orValue('') == 'requeue' && object.metadata.?finalizers == oldObject.metadata.?finalizers" -}}
{{- /* An update that drops or forges what we wrote must not be stored without us. Its client tries again. */ -}}
{{- $dropsOurs := printf "(object.kind != 'PodGroup' && (%s))" $tables.dropsOurFields -}}
{{- /* A workload with a foreign managedBy has no record, so the entry "update" does not select it. */ -}}
{{- $managerChanged := "object.?spec.?managedBy != oldObject.?spec.?managedBy || object.?spec.?runPolicy.?managedBy != oldObject.?spec.?runPolicy.?managedBy" -}}
{{- /* Neither a Scale nor a controller's pod has our label. A scale-down never waits for us. */ -}}
{{- $mayGrow := "object.kind == 'Scale' ? object.?spec.?replicas.orValue(0) > oldObject.?spec.?replicas.orValue(0) : object.spec != oldObject.spec" -}}

{{- $entries := list
  (dict "name" "enforce" "operation" "CREATE" "failurePolicy" "Fail" "path" "/enforce"
    "rules" (concat $ours $explicit) "namespaces" $enforced "when" (printf "!%s && !%s" $child $ourGroup))
  (dict "name" "children" "operation" "CREATE" "failurePolicy" "Ignore" "path" "/enforce"
    "rules" $childRules "namespaces" $enforced "when" (printf "!%s && %s" $trustedPod $child))
  (dict "name" "advise" "operation" "CREATE" "failurePolicy" "Ignore"
    "rules" (concat $ours $explicit) "namespaces" $advised "when" (printf "!%s && !%s" $trustedPod $ourGroup))
  (dict "name" "containers" "operation" "CREATE" "failurePolicy" "Fail" "onlyMutates" true
    "rules" (list $pods $jobs) "namespaces" $anywhere "label" "gangkeeper.io/edit-containers" "when" $child)
  (dict "name" "update" "operation" "UPDATE" "failurePolicy" "Ignore"
    "rules" $ours "namespaces" $anywhere "label" "gangkeeper.io/admitted" "when" (printf "!%s && (%s || %s)" $us $changed $maySuspend) "mutatesUnless" $dropsOurs)
  (dict "name" "update-volcano" "operation" "UPDATE" "failurePolicy" "Ignore"
    "rules" $explicit "namespaces" $governed "when" (printf "!%s && %s" $us $changed))
  (dict "name" "restore" "operation" "UPDATE" "failurePolicy" "Fail" "onlyMutates" true
    "rules" (concat $ours $explicit) "namespaces" $anywhere "label" "gangkeeper.io/admitted"
    "when" (printf "!%s && %s && %s" $us $changed $dropsOurs))
  (dict "name" "update-manager" "operation" "UPDATE" "failurePolicy" "Ignore" "onlyValidates" true
    "rules" $operatedRules "namespaces" $enforced "when" $managerChanged)
  (dict "name" "update-size" "operation" "UPDATE" "failurePolicy" "Ignore" "onlyValidates" true
    "rules" $sizeRules "namespaces" $governed "when" $mayGrow)
  (dict "name" "templates" "operation" "CREATE" "failurePolicy" "Ignore" "onlyValidates" true
    "rules" $templates "namespaces" $governed "when" "true")
  (dict "name" "update-templates" "operation" "UPDATE" "failurePolicy" "Ignore" "onlyValidates" true
    "rules" $templates "namespaces" $governed "when" $changed)
-}}

{{- range $kind, $verb := dict "Mutating" "mutate" "Validating" "validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "gangkeeper.labels" $ | nindent 4 }}
  annotations:
    # Otherwise AKS rewrites namespaceSelector, and the next upgrade conflicts with it.
    admissions.enforcer/disabled: "true"
    {{- with include "gangkeeper.caInjection" $ }}
    {{- . | nindent 4 }}
    {{- end }}
webhooks:
{{- range $entry := $entries }}
{{- if and $entry.rules (not (eq $verb "mutate" | ternary $entry.onlyValidates $entry.onlyMutates)) }}
- name: {{ $entry.name }}.{{ $verb }}.gangkeeper.io
  admissionReviewVersions: [v1]
  sideEffects: None
  matchPolicy: Equivalent
  failurePolicy: {{ $entry.failurePolicy }}
  timeoutSeconds: {{ if and (eq $entry.operation "UPDATE") (eq $entry.failurePolicy "Ignore") }}2{{ else }}{{ $.Values.webhook.timeoutSeconds }}{{ end }}
  {{- if eq $verb "mutate" }}
  reinvocationPolicy: {{ eq $entry.operation "CREATE" | ternary "IfNeeded" "Never" }}
  {{- end }}
  clientConfig:
    service:
      name: {{ $name }}
      namespace: {{ $.Release.Namespace }}
      port: {{ $.Values.service.port }}
      path: /{{ $verb }}{{ $entry.path | default "" }}
    {{- with include "gangkeeper.caBundle" $ }}
    caBundle: {{ . }}
    {{- end }}
  rules:
    {{- range $entry.rules }}
    - {{ merge (dict "operations" (list $entry.operation) "scope" "Namespaced") . | toJson }}
    {{- end }}
  namespaceSelector:
    matchExpressions:
      {{- range $entry.namespaces }}
      - {{ toJson . }}
      {{- end }}
  {{- with $entry.label }}
  objectSelector:
    matchExpressions:
      - {key: {{ . }}, operator: Exists}
  {{- else }}
  objectSelector: {}
  {{- end }}
  matchConditions:
    - name: {{ $entry.name }}
      {{- if and $entry.mutatesUnless (eq $verb "mutate") }}
      expression: {{ printf "%s && !%s" $entry.when $entry.mutatesUnless | quote }}
      {{- else }}
      expression: {{ $entry.when | quote }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
