apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: train, namespace: ml}
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: main
            image: trainer:1
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: trainer:1
            resources:
              limits: {nvidia.com/gpu: '8'}
