# The smallest Job that shows what Gangkeeper reads of this kind.
apiVersion: batch/v1
kind: Job
metadata:
  name: example
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: registry.example/train:1
        resources:
          limits:
            nvidia.com/gpu: '1'
