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
        resources:
          limits: {google.com/tpu: '4'}
      nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu7x}
