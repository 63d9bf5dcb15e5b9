# A LeaderWorkerSet: each of its three replicas gets both of its pods, or neither.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: inference
  namespace: gangkeeper-demo
spec:
  replicas: 3
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        containers:
          - name: server
            image: example.com/server:1
            resources:
              limits:
                nvidia.com/gpu: 8
