apiVersion: v1
kind: Node
metadata: {name: a}
status:
  allocatable: {nvidia.com/gpu: '8', vpc.amazonaws.com/efa: '32'}
---
apiVersion: v1
kind: Node
metadata: {name: b}
status:
  allocatable: {nvidia.com/gpu: '8', vpc.amazonaws.com/efa: '32'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: trainer:1
        resources:
          limits: {nvidia.com/gpu: '8'}
