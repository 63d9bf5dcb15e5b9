# What a namespace gets unless its own gangkeeper.io/ labels say otherwise. See docs/labels.md.
defaults:
  # disabled, enforce, warn or audit. Anything but disabled also governs namespaces that have no label.
  mode: disabled
  # volcano, coscheduling, hived or none.
  scheduler: volcano
  # A Volcano queue or a HiveD virtual cluster.
  queue: default
  # Given to pod templates that name no PriorityClass.
  priorityClass: ""
  # auto, always or never.
  gang: auto
  # auto, always or never: whether TPU7x pods are split in two. See docs/tpu.md.
  parallelContainers: auto

# Never governed, whatever their labels. The release's own namespace, kube-system, kube-public and kube-node-lease
# always are exempt.
exemptNamespaces: []

podGroups:
  # Set to false where nodes scale up from nothing: a scheduler that waits for minResources to be free leaves the
  # autoscaler no unschedulable pod to act on.
  minResources: true

volcano:
  schedulerName: volcano
  # Refuse the root queue, queues with children, and gangs above an ancestor's capability. Set to false unless
  # Volcano runs its capacity plugin with enableHierarchy.
  hierarchicalQueues: true

coscheduling:
  schedulerName: scheduler-plugins-scheduler
  # How long placed pods hold their nodes while they wait for the rest of the gang.
  scheduleTimeoutSeconds: 60

hived:
  # {queue} stands for the virtual cluster.
  schedulerName: hivedscheduler-ds-{queue}
  # namespace/name of HiveD's configuration.
  configMap: default/hivedscheduler-config

kueue:
  # Keep a Volcano Queue for each ClusterQueue labelled gangkeeper.io/mirror=true. Set to false to also withhold
  # the right to write Queues.
  mirror: true
  # Resources to leave out of the quota checks. Match Kueue's own excludeResourcePrefixes.
  ignoredResourcePrefixes: []
