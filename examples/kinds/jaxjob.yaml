# The smallest JAXJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: example
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: jax
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
