apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: debug
  annotations: {gangkeeper.io/max-resources: nvidia.com/gpu=8}
spec: {}
status: {state: Open}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  labels: {gangkeeper.io/queue: debug}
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
