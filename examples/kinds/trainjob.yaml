# The smallest TrainJob that shows what Gangkeeper reads of this kind.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: example
spec:
  runtimeRef:
    name: runtime
  trainer:
    numNodes: 2
