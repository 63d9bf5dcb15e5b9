apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels: {gangkeeper.io/mode: enforce, gangkeeper.io/queue: research}
  annotations: {gangkeeper.io/allowed-queues: research}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: production}
spec: {}
status: {state: Open}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  labels: {gangkeeper.io/queue: production}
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
