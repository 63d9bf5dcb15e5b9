# An Indexed Job: its four pods start together or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: gangkeeper-demo
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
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
