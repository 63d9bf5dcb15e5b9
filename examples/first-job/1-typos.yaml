# The names of the queue and the priority class are misspelt.
apiVersion: batch/v1
kind: Job
metadata:
  name: first-job
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/queue: demo-trianing
spec:
  completionMode: Indexed
  completions: 12
  parallelism: 12
  template:
    spec:
      priorityClassName: demo-urgnet
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
