# The same Job under scheduler-plugins' coscheduling. Only the namespace's label differs.
apiVersion: v1
kind: Namespace
metadata:
  name: demo-coscheduling
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/scheduler: coscheduling
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: demo-coscheduling
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
