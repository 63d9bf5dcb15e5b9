# The smallest PyTorchJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: example
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: pytorch
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
