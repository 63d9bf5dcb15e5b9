apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: train
  namespace: ml
  labels: {gangkeeper.io/time-limit: 2h}
spec:
  entrypoint: python train.py
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - {name: main, image: 'trainer:1'}
