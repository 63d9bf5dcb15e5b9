apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: train, namespace: ml}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: trainer:1
            resources:
              limits: {nvidia.com/gpu: '8'}
            volumeMounts:
            - {name: data, mountPath: /data}
