apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  labels: {gangkeeper.io/time-limit: '90'}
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
