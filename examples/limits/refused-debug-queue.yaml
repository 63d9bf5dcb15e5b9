# 16 GPUs for 12 hours, in a debug queue that gives each job 8 for 2.
apiVersion: batch/v1
kind: Job
metadata:
  name: quick-test
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/queue: demo-debug
    gangkeeper.io/time-limit: 12h
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
