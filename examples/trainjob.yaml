# A TrainJob, checked as the JobSet that its runtime would make.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: distill
  namespace: gangkeeper-demo
spec:
  runtimeRef:
    name: demo-pytorch
  trainer:
    numNodes: 4
    resourcesPerNode:
      limits:
        nvidia.com/gpu: "8"  # Unquoted, Trainer would not let this file be applied again.
