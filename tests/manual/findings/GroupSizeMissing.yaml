apiVersion: v1
kind: Pod
metadata:
  name: solo
  namespace: ml
  labels: {gangkeeper.io/group: ring}
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: trainer:1
    resources:
      limits: {nvidia.com/gpu: '8'}
