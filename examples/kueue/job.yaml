# Kueue holds the quota, and Volcano only gangs: the PodGroup has no minResources, and appears once Kueue admits
# the Job. Raise the Job to 8 pods and it is refused, since the ClusterQueue could never hold it.
apiVersion: v1
kind: Namespace
metadata:
  name: demo-kueue
  labels:
    gangkeeper.io/mode: enforce
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: demo-gpu
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: demo-quota
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: demo-gpu
          resources:
            - name: nvidia.com/gpu
              nominalQuota: 32
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: team
  namespace: demo-kueue
spec:
  clusterQueue: demo-quota
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: demo-kueue
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  suspend: true
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
