apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: train, namespace: ml}
spec:
  startupPolicy: LeaderReady
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        restartPolicy: Always
        containers:
        - name: main
          image: trainer:1
          resources:
            limits: {nvidia.com/gpu: '8'}
