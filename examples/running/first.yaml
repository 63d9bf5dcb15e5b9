# This job takes all the GPUs of the node.
apiVersion: batch/v1
kind: Job
metadata:
  name: first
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
