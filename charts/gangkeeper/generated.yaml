# `python -m webhook.chart` writes this file.
configMaps:
- {default: volcano-system/volcano-scheduler-configmap, section: volcano}
- {default: default/hivedscheduler-config, section: hived}
kinds:
- hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  kind: TrainJob
  name: trainjob
  needs: [jobset]
  reads:
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs, trainingruntimes, clustertrainingruntimes]
  rule:
    apiGroups: [trainer.kubeflow.org]
    apiVersions: [v1alpha1]
    resources: [trainjobs]
- hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: true
  kind: JobSet
  name: jobset
  needs: [job]
  reads:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
  - apiGroups: [batch]
    resources: [jobs]
  rule:
    apiGroups: [jobset.x-k8s.io]
    apiVersions: [v1alpha2]
    resources: [jobsets]
- hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  kind: Job
  name: job
  needs: []
  reads:
  - apiGroups: [batch]
    resources: [jobs]
  rule:
    apiGroups: [batch]
    apiVersions: [v1]
    resources: [jobs]
- hasExplicitGroup: true
  hasOperator: false
  hasRoleJobs: false
  kind: Job
  name: vcjob
  needs: []
  reads:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
  rule:
    apiGroups: [batch.volcano.sh]
    apiVersions: [v1alpha1]
    resources: [jobs]
- hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  kind: Pod
  name: pod
  needs: []
  reads:
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: ['']
    apiVersions: [v1]
    resources: [pods]
- hasExplicitGroup: true
  hasOperator: false
  hasRoleJobs: false
  kind: PodGroup
  name: podgroup
  needs: []
  reads:
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
  rule:
    apiGroups: [scheduling.volcano.sh]
    apiVersions: [v1beta1]
    resources: [podgroups]
operatorUsers: []
podGroups:
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
reads:
- apiGroups: ['']
  resources: [namespaces, limitranges, resourcequotas]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues, clusterqueues, cohorts, resourceflavors, workloadpriorityclasses]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas]
settings: [accelerators, coscheduling, hived, volcano]
