# The smallest RayJob that shows what Gangkeeper reads of this kind.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: example
spec:
  entrypoint: python train.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
    workerGroupSpecs:
    - groupName: a
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
