apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: ml}
spec:
  hard: {requests.nvidia.com/gpu: '16'}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: ml
  annotations: {scheduling.volcano.sh/group-min-member: '2'}
spec:
  completionMode: Indexed
  parallelism: 4
  completions: 4
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: trainer:1
        resources:
          limits: {nvidia.com/gpu: '8'}
