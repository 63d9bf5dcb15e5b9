apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: trainer:1
        resources:
          limits: {google.com/tpu: '8'}
      nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu7x}
