# The smallest RayService that shows what Gangkeeper reads of this kind.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: example
spec:
  rayClusterConfig:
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
