# `python -m webhook.chart` writes the defaults from here to the next such line.

# What a namespace gets unless its own gangkeeper.io/ labels say otherwise. See docs/labels.md.
defaults:
  # disabled, enforce, warn or audit. Anything but disabled also governs the namespaces that have no label.
  mode: disabled
  # One of the schedulers below, or none.
  scheduler: volcano
  # A Volcano queue or a HiveD virtual cluster.
  queue: default
  # The class for pod templates that name none.
  priorityClass: ''
  # auto, always or never. See docs/gangs.md.
  gang: auto
  # Whether TPU7x pods are split in two: auto, always or never. See docs/tpu.md.
  parallelContainers: auto
  # What happens to a job that no node could hold. With unknown it gets a warning, with fixed it is refused, and with
  # autoscaled it is not checked. See docs/nodes.md.
  nodes: unknown
  # How long a gang may stay broken before it is requeued, such as 10m, or never. If this is empty it is 30m, or 5m
  # where nodes is fixed. See docs/recovery.md.
  recoveryTimeout: ''

# These are never governed, whatever their labels. The release's own namespace, kube-system, kube-public and
# kube-node-lease are always exempt.
exemptNamespaces: []

podGroups:
  # Set to false where nodes scale up from nothing. A scheduler that waits for minResources to be free leaves the
  # autoscaler no unschedulable pod to act on.
  minResources: true
  # Have a stage's minResources also cover the stages that will run beside it, such as an MPI launcher. Without this,
  # two such jobs can deadlock between their stages. See docs/gangs.md.
  reserveLaterStages: true
  # How long a gang that has not started may hold room in its queue. After that the jobs behind it can run, and it can
  # preempt. 0 means for ever. See docs/gangs.md.
  holdSeconds: 30

# Set a kind to false, and Gangkeeper neither reviews it nor may read it. A kind needs the kinds that it creates, so
# trainjob needs jobset, and jobset needs job.
kinds:
  trainjob: true
  jobset: true
  job: true
  vcjob: true
  pod: true
  podgroup: true
  kaipodgroup: true
  pytorchjob: true
  tfjob: true
  xgboostjob: true
  paddlejob: true
  jaxjob: true
  mpijob: true
  raycluster: true
  rayjob: true
  rayservice: true
  leaderworkerset: true
  cronjob: true

# The resources that a namespace with allowed-queues gives out only through a queue. * matches any text. Resource
# claims always count.
accelerators:
- '*/gpu'
- '*/gpu-*'
- '*/*vgpu*'
- nvidia.com/*
- google.com/tpu
- aws.amazon.com/neuron*
- gpu.intel.com/*
- habana.ai/*
- huawei.com/Ascend*
- deviceclass.resource.kubernetes.io/*

nodes:
  # Whether jobs are compared with the cluster's nodes. If false, Gangkeeper may not read Nodes. See docs/nodes.md.
  watch: true
  # Whether the API server may run the admission plugin ExtendedResourceToleration. If it does, a pod that asks for
  # nvidia.com/gpu tolerates the taint of that name.
  extendedResourceToleration: true
  # Prefixes of taints that pass, or that a webhook tolerates for the pod.
  ignoredTaints: []
  # Prefixes of node selector keys that a webhook removes or rewrites.
  ignoredLabels: []
  # Prefixes of resources that nodes need not list.
  ignoredResources: []

tpu:
  # Fail a split TPU7x pod when one of its two containers has crashed and the other runs on. Set to false to also
  # withhold the right to patch pods. See docs/tpu.md.
  failCrashedTwins: true

lifetime:
  # Set to false to withhold the right to patch workloads. Broken gangs are then only reported, and only Kueue and the
  # kubelet enforce time limits. See docs/recovery.md.
  suspendWorkloads: true

events:
  # Repeat each warning of admission as an Event on the stored workload. See docs/events.md.
  warnings: true
  # After this long, a workload that waits gets an Event with the cause. Set to 0 to switch that off, and to withhold
  # the right to list Kueue's Workloads.
  waitingSeconds: 60

volcano:
  schedulerName: volcano
  # Whether to refuse the root queue, queues with children, and gangs above an ancestor's capability. Volcano enforces
  # these only if its capacity plugin has enableHierarchy. auto reads that from the ConfigMap below, and only warns if
  # it cannot be read. The other values are true and false.
  hierarchicalQueues: auto
  # The namespace/name of the scheduler's configuration.
  configMap: volcano-system/volcano-scheduler-configmap

coscheduling:
  schedulerName: scheduler-plugins-scheduler
  # How long placed pods hold their nodes while they wait for the rest of the gang.
  scheduleTimeoutSeconds: 60
  # While a gang waits, how often to touch one PodGroup so that the scheduler tries again. 0 means never.
  wakeSeconds: 15

hived:
  # {queue} stands for the virtual cluster.
  schedulerName: hivedscheduler-ds-{queue}
  # The namespace/name of its configuration.
  configMap: default/hivedscheduler-config

kai:
  schedulerName: kai-scheduler
  # The queue for a job when neither the job nor its namespace names one. It takes the place of defaults.queue.
  defaultQueue: default-queue
  # Set this to false if KAI runs with --full-hierarchy-fairness=false, which makes it ignore parent queues.
  hierarchicalQueues: true
  # How long a gang may run below its minimum before KAI evicts it. A negative time means for ever, except for the
  # kinds that Gangkeeper cannot requeue. An empty value leaves this to KAI. See docs/kai.md.
  stalenessGracePeriod: -1s

kueue:
  # Keep a Volcano Queue for each ClusterQueue labelled gangkeeper.io/mirror=true. Set to false to also withhold the
  # right to write Queues.
  mirror: true
  # The namespace/name of Kueue's configuration. If it cannot be read, Kueue's label is taken at its word.
  configMap: kueue-system/kueue-manager-config
  # Resources to leave out of the quota checks, beside those that Kueue's configuration excludes or replaces.
  ignoredResourcePrefixes: []

# The users as whom the operators create pods. Those pods skip the webhook, because their workload was checked.
operatorUsers:
- system:serviceaccount:default:kuberay-operator
- system:serviceaccount:kubeflow:training-operator
- system:serviceaccount:mpi-operator:mpi-operator

status:
  # Create a ClusterRole with the rights that `gangkeeper status` needs, for you to bind. See docs/status.md.
  clusterRole: false

# `python -m webhook.chart` writes the defaults down to here.

# A released chart names the image of its release here, by digest. See docs/releasing.md.
image:
  repository: gangkeeper
  # A tag, or TAG@sha256:... to pin it. The chart's appVersion if empty.
  tag: ""
  # sha256:..., used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# A list of {name: ...}.
imagePullSecrets: []

# The name of the Deployment, Service, ServiceAccount, Lease and webhook configurations. If it is empty, the name
# is made from the release's.
fullnameOverride: ""

# The address that the pods listen on. Use "::" on an IPv6 cluster.
listenAddress: 0.0.0.0

webhook:
  # Private GKE clusters let the API server reach only 443 and 10250. Change it under hostNetwork and on Fargate,
  # where the kubelet has this one.
  port: 10250
  # How long the API server waits for an answer about a new workload. Updates wait 2 s.
  timeoutSeconds: 10
  # How long a stopping replica goes on answering, while the Service's endpoints catch up.
  shutdownDelaySeconds: 5

service:
  port: 443

# The certificate that the API server sees. There is an example of each mode in certs/.
tls:
  # selfManaged: the replicas make and rotate it, in the Secret <fullname>-tls.
  # certManager: cert-manager issues it, and injects its CA into the webhook configurations.
  # provided: you do. Changing to it takes caBundle from its last writer, so Helm 4 needs --force-conflicts once.
  mode: selfManaged
  selfManaged:
    # Ten years, and 90 days.
    caLifetimeSeconds: 315360000
    leafLifetimeSeconds: 7776000
  certManager:
    # {name, kind, group} of an issuer that fills in ca.crt. If empty, the chart makes a CA of its own.
    issuerRef: {}
  provided:
    # A kubernetes.io/tls Secret in the release's namespace, valid for <fullname>.<namespace>.svc.
    secretName: ""
    # The CA that signed it, as PEM. Use --set-file.
    caBundle: ""
  # Set both to take reviews only from an API server that sends a client certificate. See docs/certificates.md.
  client:
    # The CA that signed that certificate, as PEM. Use --set-file.
    caBundle: ""
    # The common name in its subject.
    commonName: ""

# Every replica answers reviews. One, by Lease, also runs the controllers.
replicas: 2

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# There is no CPU limit, since throttling would delay every submission.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

# If this is empty, the chart makes the class <fullname>-webhook, so that no job can preempt the webhook. A class that
# you name here is used for the API's pods too.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes and zones.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# For clusters whose API server cannot reach pod addresses. Restricted Pod Security forbids it.
hostNetwork: false

# These meet restricted Pod Security. On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

networkPolicy:
  enabled: false
  # The peers that may call the webhook: the API server, and Prometheus. Anyone if empty, since no selector matches
  # a managed API server. Leaving the API server out is an outage.
  from: []
  # Gangkeeper calls only the API server. Some clusters give its address as a DNS name.
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 53}

# Both need the Prometheus Operator's CRDs. `labels` are those by which your Prometheus selects them.
# The ServiceMonitor comes with a service account, whose token lets it read the metrics of usage.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# A Grafana dashboard, in a ConfigMap with the `labels` by which Grafana's sidecar finds it. See docs/usage.md.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  # If this is empty, the ConfigMap is in the release's namespace.
  namespace: ""

# Workloads of every kind, and Volcano's queues, over REST and MCP. It acts with each caller's token and has no rights of its
# own. It shares the image, placement and security settings above. See docs/api.md.
api:
  enabled: false
  replicas: 1
  tls:
    # Required, since callers send their tokens: a kubernetes.io/tls Secret in the release's namespace.
    secretName: ""
  # More flags for `gangkeeper api`.
  extraArgs: []
  # The peers that may call it, under networkPolicy.enabled. Anyone if empty.
  from: []
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
