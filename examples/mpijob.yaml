# An MPIJob: its launcher and its four workers start together.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
  namespace: gangkeeper-demo
spec:
  slotsPerWorker: 8
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.com/trainer:1
              resources:
                limits:
                  cpu: 1
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: example.com/trainer:1
              resources:
                limits:
                  nvidia.com/gpu: 8
