# A RayCluster: its head and its three workers start together.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rollouts
  namespace: gangkeeper-demo
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: ray-head
            image: example.com/ray:1
            resources:
              limits:
                cpu: 4
  workerGroupSpecs:
    - groupName: gpu
      replicas: 3
      minReplicas: 3
      maxReplicas: 3
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: example.com/ray:1
              resources:
                limits:
                  nvidia.com/gpu: 8
