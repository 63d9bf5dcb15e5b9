# An elastic PyTorchJob: it starts once its master and two of its four workers fit.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: classifier
  namespace: gangkeeper-demo
spec:
  elasticPolicy:
    rdzvBackend: c10d
    minReplicas: 3
    maxReplicas: 4
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          containers:
            - name: pytorch
              image: example.com/trainer:1
              resources:
                limits:
                  nvidia.com/gpu: 8
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: shm, emptyDir: {medium: Memory}}
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: pytorch
              image: example.com/trainer:1
              resources:
                limits:
                  nvidia.com/gpu: 8
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: shm, emptyDir: {medium: Memory}}
