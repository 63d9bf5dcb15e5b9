{{- /*
Gangkeeper may patch workloads so that it can requeue a broken gang and stop a job at its time limit: see
docs/recovery.md. RBAC cannot limit that right to some workloads or to a few fields, so these admission policies do.
*/ -}}
{{- define "gangkeeper.lifetimePolicy" -}}
{{ include "gangkeeper.onlyGangkeeper" . }}
variables:
  - {name: before, expression: dyn(oldObject)}
  - {name: after, expression: dyn(object)}
  - {name: wasHeld, expression: "oldObject.metadata.?labels['gangkeeper.io/suspended'].hasValue()"}
  - {name: isHeld, expression: "object.metadata.?labels['gangkeeper.io/suspended'].hasValue()"}
  - name: switches
    expression: >-
      [variables.before, variables.after].map(o,
        o.spec.?suspend.orValue(false) == true || o.spec.?runPolicy.?suspend.orValue(false) == true)
validations:
  - expression: >-
      request.resource.group == 'batch.volcano.sh' || oldObject.metadata.?labels['gangkeeper.io/admitted'].hasValue()
    message: Gangkeeper may change only the workloads that it has admitted.
    reason: Forbidden
  - expression: >-
      [variables.before, variables.after].all(o,
        o.spec.all(field, field in ['suspend', 'runPolicy']
          || field == 'activeDeadlineSeconds' && request.resource.group == 'batch' && variables.after.spec[?field].orValue(0) == 1
          || variables.before.spec[?field] == variables.after.spec[?field])
        && o.spec.?runPolicy.orValue({}).all(field, field == 'suspend'
          || variables.before.spec.?runPolicy[?field] == variables.after.spec.?runPolicy[?field]))
    message: In a workload's spec, Gangkeeper may change only suspend, and may set a Job's activeDeadlineSeconds to 1.
    reason: Forbidden
  - expression: >-
      [variables.before, variables.after].all(o,
        o.metadata.?labels.orValue({}).all(key, key == 'gangkeeper.io/suspended'
          || variables.before.metadata.?labels[?key] == variables.after.metadata.?labels[?key])
        && o.metadata.?annotations.orValue({}).all(key, key == 'gangkeeper.io/lifetime'
          || variables.before.metadata.?annotations[?key] == variables.after.metadata.?annotations[?key]))
      && ['ownerReferences', 'finalizers'].all(field,
        variables.before.metadata[?field] == variables.after.metadata[?field])
    message: In a workload's metadata, Gangkeeper may change only gangkeeper.io/suspended and gangkeeper.io/lifetime.
    reason: Forbidden
  - expression: >-
      variables.switches[0] == variables.switches[1] || (variables.switches[1] ? variables.isHeld : variables.wasHeld)
    message: Gangkeeper must label a workload that it suspends, and may resume only one with that label.
    reason: Forbidden
{{- end -}}

{{- define "gangkeeper.commandsPolicy" -}}
{{ include "gangkeeper.onlyGangkeeper" . }}
validations:
  - expression: dyn(object).action in ['AbortJob', 'ResumeJob'] && dyn(object).target.kind == 'Job'
    message: Gangkeeper may only abort or resume a Volcano Job.
    reason: Forbidden
{{- end -}}

{{- $tables := include "gangkeeper.tables" . | fromYaml -}}
{{- $groups := list -}}
{{- $resources := list -}}
{{- range $tables.kinds -}}
{{- if .canBeStopped -}}
{{- $groups = concat $groups .rule.apiGroups | uniq -}}
{{- $resources = concat $resources .rule.resources | uniq -}}
{{- end -}}
{{- end -}}
{{- if and .Values.lifetime.suspendWorkloads $resources -}}
{{- $rule := dict "operations" (list "UPDATE") "apiGroups" $groups "apiVersions" (list "*") "resources" $resources -}}
{{ include "gangkeeper.policy" (list . "-lifetime" $rule (include "gangkeeper.lifetimePolicy" .)) }}
{{- if dig "vcjob" true .Values.kinds }}
---
{{- $rule := dict "operations" (list "CREATE") "apiGroups" (list "bus.volcano.sh") "apiVersions" (list "*") "resources" (list "commands") }}
{{ include "gangkeeper.policy" (list . "-commands" $rule (include "gangkeeper.commandsPolicy" .)) }}
{{- end }}
{{- end }}
