# More GPUs than the queue can ever hold.
apiVersion: batch/v1
kind: Job
metadata:
  name: scale-up
  namespace: gangkeeper-demo
spec:
  completionMode: Indexed
  completions: 16
  parallelism: 16
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
