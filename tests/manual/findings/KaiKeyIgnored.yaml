apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/queue: vision
    gangkeeper.io/scheduler: kai
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata:
  name: vision
spec:
  resources:
    gpu: {quota: 0, limit: -1}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  annotations: {kai.scheduler/batch-min-member: '1'}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: main, image: 'trainer:1'}
