# A namespace that uses Kubernetes' own scheduler and gives each job an hour, and a made-up node with 8 GPUs.
apiVersion: v1
kind: Namespace
metadata:
  name: gangkeeper-demo-running
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/scheduler: none
    gangkeeper.io/default-time-limit: 1h
---
apiVersion: v1
kind: Node
metadata:
  name: demo-stand-in
spec:
  # This keeps off the pods of the other examples.
  taints:
    - {key: example.com/stand-in, effect: NoSchedule}
status:
  allocatable: {cpu: "95", memory: 1400Gi, pods: "110", nvidia.com/gpu: "8"}
  conditions:
    - {type: Ready, status: "True"}
