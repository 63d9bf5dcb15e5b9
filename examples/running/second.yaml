# This job has to wait for the GPUs of the first.
apiVersion: batch/v1
kind: Job
metadata:
  name: second
  namespace: gangkeeper-demo-running
spec:
  template:
    spec:
      restartPolicy: Never
      tolerations:
        - {key: example.com/stand-in, operator: Exists}
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
