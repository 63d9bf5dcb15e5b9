apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: ml}
spec:
  limits:
  - type: Container
    max: {cpu: '32'}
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
          limits: {cpu: '64'}
