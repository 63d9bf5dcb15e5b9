apiVersion: ray.io/v1
kind: RayJob
metadata: {name: train, namespace: ml}
spec:
  entrypoint: python train.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    enableInTreeAutoscaling: true
    headGroupSpec:
      template:
        spec:
          containers:
          - name: main
            image: trainer:1
    workerGroupSpecs:
    - groupName: gpu
      replicas: 16
      minReplicas: 1
      maxReplicas: 16
      template:
        spec:
          containers:
          - name: main
            image: trainer:1
            resources:
              limits: {nvidia.com/gpu: '8'}
