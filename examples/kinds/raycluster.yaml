# The smallest RayCluster that shows what Gangkeeper reads of this kind.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: example
spec:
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
