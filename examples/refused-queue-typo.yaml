# A typo in the queue's name.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/queue: demo-trianing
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
