apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/queue: research
    gangkeeper.io/nodes: fixed
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {kubernetes.io/hostname: gpu-1, gpu-model: h100}
spec:
  taints: []
status:
  allocatable: &id001 {cpu: '96', memory: 1Ti, pods: '110', nvidia.com/gpu: '8'}
  capacity: *id001
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: trainer:1
        resources:
          limits: {nvidia.com/gpu: '8'}
      nodeSelector: {gpu-model: h10}
