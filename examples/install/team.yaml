# One team's queue, priority class and namespace. The namespace has no mode yet, so Gangkeeper leaves it alone.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  capability:
    nvidia.com/gpu: "32"
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: training
value: 100
---
apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels:
    gangkeeper.io/queue: research
    gangkeeper.io/priority-class: training
  annotations:
    gangkeeper.io/allowed-queues: research
    gangkeeper.io/allowed-priority-classes: training
