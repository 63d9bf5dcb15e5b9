# The smallest PaddleJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: example
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: paddle
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
