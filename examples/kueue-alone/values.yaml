# The chart's values for a cluster that has Kueue and no gang scheduler. Helm and Argo CD both use this file.
image:
  repository: registry.example.com/platform/gangkeeper # Change this to your own registry.
defaults:
  # Pods stay with Kubernetes' own scheduler, and a namespace's allowed-queues names Kueue's LocalQueues.
  scheduler: none
kueue:
  # There is no Volcano to copy quotas to, so Gangkeeper needs no right to write its Queues.
  mirror: false
status:
  # Create the ClusterRole that lets a researcher run `gangkeeper status`.
  clusterRole: true
