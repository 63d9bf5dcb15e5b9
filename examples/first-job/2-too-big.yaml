# The names are right, but the queue can never hold this many GPUs.
apiVersion: batch/v1
kind: Job
metadata:
  name: first-job
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/queue: demo-training
spec:
  completionMode: Indexed
  completions: 12
  parallelism: 12
  template:
    spec:
      priorityClassName: demo-urgent
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
