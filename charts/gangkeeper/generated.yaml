# `python -m webhook.chart` writes this file.
configMaps:
- {section: volcano}
- {section: hived}
- {section: kueue}
dropsOurFields: 'object.?metadata.?labels[?''gangkeeper.io/admitted''] != oldObject.?metadata.?labels[?''gangkeeper.io/admitted'']
  || object.?metadata.?annotations[?''gangkeeper.io/decision''] != oldObject.?metadata.?annotations[?''gangkeeper.io/decision'']
  || object.?metadata.?labels[?''gangkeeper.io/suspended''] != oldObject.?metadata.?labels[?''gangkeeper.io/suspended'']
  || object.?metadata.?annotations[?''gangkeeper.io/lifetime''] != oldObject.?metadata.?annotations[?''gangkeeper.io/lifetime'']
  || [[object, oldObject].map(o, object.kind == ''JobSet'' ? o.?spec.?replicatedJobs.orValue([]).map(x, x.?template.?spec.?template.orValue({}))
  : object.kind == ''PyTorchJob'' ? o.?spec.?pytorchReplicaSpecs.orValue({}).map(x, o.?spec.?pytorchReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''TFJob'' ? o.?spec.?tfReplicaSpecs.orValue({}).map(x, o.?spec.?tfReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''XGBoostJob'' ? o.?spec.?xgbReplicaSpecs.orValue({}).map(x, o.?spec.?xgbReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''PaddleJob'' ? o.?spec.?paddleReplicaSpecs.orValue({}).map(x, o.?spec.?paddleReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''JAXJob'' ? o.?spec.?jaxReplicaSpecs.orValue({}).map(x, o.?spec.?jaxReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''MPIJob'' ? o.?spec.?mpiReplicaSpecs.orValue({}).map(x, o.?spec.?mpiReplicaSpecs.orValue({})[x].?template.orValue({}))
  : object.kind == ''RayCluster'' ? [?o.?spec.?headGroupSpec.?template] + o.?spec.?workerGroupSpecs.orValue([]).map(x,
  x.?template.orValue({})) : object.kind == ''LeaderWorkerSet'' ? [?o.?spec.?leaderWorkerTemplate.?leaderTemplate] + [?o.?spec.?leaderWorkerTemplate.?workerTemplate]
  : [])].exists(both, !both[0].all(t, !(t.?spec.?schedulerName.orValue('''') in ['''', ''default-scheduler''])) && both[1].all(t,
  !(t.?spec.?schedulerName.orValue('''') in ['''', ''default-scheduler''])) || !both[0].all(t, !(t.?spec.?priorityClassName.orValue('''')
  in ['''', ''default-scheduler''])) && both[1].all(t, !(t.?spec.?priorityClassName.orValue('''') in ['''', ''default-scheduler'']))
  || !both[0].all(t, !(t.?metadata.?labels[?''gangkeeper.io/member''].orValue('''') in ['''', ''default-scheduler'']))
  && both[1].all(t, !(t.?metadata.?labels[?''gangkeeper.io/member''].orValue('''') in ['''', ''default-scheduler'']))
  || !both[0].all(t, !(t.?metadata.?annotations[?''scheduling.k8s.io/group-name''].orValue('''') in ['''', ''default-scheduler'']))
  && both[1].all(t, !(t.?metadata.?annotations[?''scheduling.k8s.io/group-name''].orValue('''') in ['''', ''default-scheduler'']))
  || !both[0].all(t, !(t.?metadata.?labels[?''scheduling.x-k8s.io/pod-group''].orValue('''') in ['''', ''default-scheduler'']))
  && both[1].all(t, !(t.?metadata.?labels[?''scheduling.x-k8s.io/pod-group''].orValue('''') in ['''', ''default-scheduler'']))
  || !both[0].all(t, !(t.?metadata.?annotations[?''pod-group-name''].orValue('''') in ['''', ''default-scheduler'']))
  && both[1].all(t, !(t.?metadata.?annotations[?''pod-group-name''].orValue('''') in ['''', ''default-scheduler''])))'
kinds:
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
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
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: true
  isTemplate: false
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
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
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
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: true
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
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
  sizeSubresource: ''
- canBeStopped: false
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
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
  sizeSubresource: resize
- canBeStopped: false
  hasExplicitGroup: true
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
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
  sizeSubresource: ''
- canBeStopped: false
  hasExplicitGroup: true
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
  kind: PodGroup
  name: kaipodgroup
  needs: []
  reads:
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
  rule:
    apiGroups: [scheduling.run.ai]
    apiVersions: [v2alpha2]
    resources: [podgroups]
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: PyTorchJob
  name: pytorchjob
  needs: []
  reads:
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v1]
    resources: [pytorchjobs]
  sizeSubresource: scale
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: TFJob
  name: tfjob
  needs: []
  reads:
  - apiGroups: [kubeflow.org]
    resources: [tfjobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v1]
    resources: [tfjobs]
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: XGBoostJob
  name: xgboostjob
  needs: []
  reads:
  - apiGroups: [kubeflow.org]
    resources: [xgboostjobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v1]
    resources: [xgboostjobs]
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: PaddleJob
  name: paddlejob
  needs: []
  reads:
  - apiGroups: [kubeflow.org]
    resources: [paddlejobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v1]
    resources: [paddlejobs]
  sizeSubresource: scale
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: JAXJob
  name: jaxjob
  needs: []
  reads:
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v1]
    resources: [jaxjobs]
  sizeSubresource: scale
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: true
  isTemplate: false
  kind: MPIJob
  name: mpijob
  needs: [job]
  reads:
  - apiGroups: [kubeflow.org]
    resources: [mpijobs]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [kubeflow.org]
    apiVersions: [v2beta1, v1]
    resources: [mpijobs]
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: true
  hasRoleJobs: false
  isTemplate: false
  kind: RayCluster
  name: raycluster
  needs: [job]
  reads:
  - apiGroups: [ray.io]
    resources: [rayclusters]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [ray.io]
    apiVersions: [v1]
    resources: [rayclusters]
  sizeSubresource: ''
- canBeStopped: true
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
  kind: RayJob
  name: rayjob
  needs: [raycluster, job]
  reads:
  - apiGroups: [ray.io]
    resources: [rayjobs]
  rule:
    apiGroups: [ray.io]
    apiVersions: [v1]
    resources: [rayjobs]
  sizeSubresource: ''
- canBeStopped: false
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
  kind: RayService
  name: rayservice
  needs: [raycluster]
  reads:
  - apiGroups: [ray.io]
    resources: [rayservices]
  rule:
    apiGroups: [ray.io]
    apiVersions: [v1]
    resources: [rayservices]
  sizeSubresource: ''
- canBeStopped: false
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: false
  kind: LeaderWorkerSet
  name: leaderworkerset
  needs: []
  reads:
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
  - apiGroups: ['']
    resources: [pods]
  rule:
    apiGroups: [leaderworkerset.x-k8s.io]
    apiVersions: [v1]
    resources: [leaderworkersets]
  sizeSubresource: scale
- canBeStopped: false
  hasExplicitGroup: false
  hasOperator: false
  hasRoleJobs: false
  isTemplate: true
  kind: CronJob
  name: cronjob
  needs: []
  reads: []
  rule:
    apiGroups: [batch]
    apiVersions: [v1]
    resources: [cronjobs]
  sizeSubresource: ''
podGroups:
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
- apiGroups: [scheduling.run.ai]
  resources: [podgroups]
reads:
- apiGroups: ['']
  resources: [namespaces, limitranges, resourcequotas, serviceaccounts, persistentvolumeclaims]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues, clusterqueues, cohorts, resourceflavors, workloadpriorityclasses, topologies]
- apiGroups: [scheduling.volcano.sh]
  resources: [queues]
- apiGroups: [scheduling.x-k8s.io]
  resources: [elasticquotas]
- apiGroups: [scheduling.run.ai]
  resources: [queues]
- apiGroups: [kai.scheduler]
  resources: [topologies]
settings: [accelerators, coscheduling, defaults, events, exemptNamespaces, hived, kai, kinds, kueue, lifetime, nodes,
  podGroups, tpu, volcano]
statusReads:
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs, trainingruntimes, clustertrainingruntimes]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
- apiGroups: [batch]
  resources: [jobs]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
- apiGroups: ['']
  resources: [pods, namespaces, limitranges, resourcequotas, nodes, events]
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups, queues]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups, elasticquotas]
- apiGroups: [scheduling.run.ai]
  resources: [podgroups, queues]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues, clusterqueues, cohorts, resourceflavors, workloadpriorityclasses, workloads]
- apiGroups: [kai.scheduler]
  resources: [topologies]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
