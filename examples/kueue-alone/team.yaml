# One team's quota and namespace. The namespace has no mode yet, so Gangkeeper leaves it alone.
apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels:
    gangkeeper.io/default-time-limit: 12h
    gangkeeper.io/max-time-limit: 3d
  annotations:
    gangkeeper.io/allowed-queues: research
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: any-node
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: ml
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: any-node
          resources:
            - {name: cpu, nominalQuota: 96}
            - {name: memory, nominalQuota: 768Gi}
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: research
  namespace: ml
spec:
  clusterQueue: research
