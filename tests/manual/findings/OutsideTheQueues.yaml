apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels: {gangkeeper.io/mode: enforce, gangkeeper.io/queue: research}
  annotations: {gangkeeper.io/allowed-queues: research}
---
apiVersion: v1
kind: Pod
metadata:
  name: serve-6d4f-x2k
  namespace: ml
  ownerReferences:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: serve-6d4f
    uid: '1'
    controller: true
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: trainer:1
    resources:
      limits: {nvidia.com/gpu: '8'}
  schedulerName: my-scheduler
