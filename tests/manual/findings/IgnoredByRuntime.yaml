apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: pytorch}
spec:
  mlPolicy: {numNodes: 1}
  template:
    spec:
      replicatedJobs:
      - name: node
        template:
          spec:
            completionMode: Indexed
            template:
              spec:
                restartPolicy: Never
                containers:
                - name: main
                  image: trainer:1
                  resources:
                    limits: {nvidia.com/gpu: '8'}
        replicas: 1
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: train, namespace: ml}
spec:
  runtimeRef: {name: pytorch}
  trainer: {numNodes: 4}
