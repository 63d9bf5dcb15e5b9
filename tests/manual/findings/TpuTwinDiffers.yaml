apiVersion: v1
kind: Pod
metadata:
  name: solo
  namespace: ml
  labels: {gangkeeper.io/parallel-containers: always}
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: trainer:1
    resources:
      limits: {google.com/tpu: '4'}
  nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu7x}
---
apiVersion: v1
kind: Pod
metadata:
  name: solo
  namespace: ml
  labels: {gangkeeper.io/parallel-containers: always}
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: trainer:2
    resources:
      limits: {google.com/tpu: '4'}
  nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu7x}
