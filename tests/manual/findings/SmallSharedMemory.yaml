apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: trainer:1
        command: [torchrun, --nnodes=2, train.py]
        resources:
          limits: {nvidia.com/gpu: '8'}
