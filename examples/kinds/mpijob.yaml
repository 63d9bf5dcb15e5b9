# The smallest MPIJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: example
spec:
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
