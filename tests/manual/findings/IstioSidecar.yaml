apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels: {gangkeeper.io/mode: enforce, gangkeeper.io/queue: research, istio-injection: enabled}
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
