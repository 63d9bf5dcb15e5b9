# The cluster of every example in findings/. An object in an example replaces the one of the same name here.
apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels: {gangkeeper.io/mode: enforce, gangkeeper.io/queue: research}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: research}
spec:
  capability: {nvidia.com/gpu: '64'}
status: {state: Open}
