# A namespace that promises that its jobs can get no other nodes than the cluster has now, and three such nodes.
apiVersion: v1
kind: Namespace
metadata:
  name: gangkeeper-demo-nodes
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/nodes: fixed
---
apiVersion: v1
kind: Node
metadata:
  name: demo-gpu-1
  labels:
    example.com/gpu-model: h100-80gb
status:
  allocatable: {cpu: "95", memory: 1400Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: demo-gpu-2
  labels:
    example.com/gpu-model: h100-80gb
status:
  allocatable: {cpu: "95", memory: 1400Gi, pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: demo-gpu-3
  labels:
    example.com/gpu-model: l4
status:
  allocatable: {cpu: "95", memory: 1400Gi, pods: "110", nvidia.com/gpu: "4"}
