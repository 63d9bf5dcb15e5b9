apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: train, namespace: ml}
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        restartPolicy: Never
        containers:
        - {name: main, image: 'trainer:1'}
  workerGroupSpecs:
  - groupName: slices
    minReplicas: 1
    maxReplicas: 2
    numOfHosts: 4
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: trainer:1
          resources:
            limits: {nvidia.com/gpu: '8'}
