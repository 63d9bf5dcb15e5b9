# The smallest TFJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: example
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: tensorflow
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
