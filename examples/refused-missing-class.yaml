# A PriorityClass that nobody has made.
apiVersion: batch/v1
kind: Job
metadata:
  name: deadline
  namespace: gangkeeper-demo
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      priorityClassName: demo-urgent-plus
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
