# A typo in a node selector, in a namespace whose nodes are fixed.
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluate
  namespace: gangkeeper-demo-nodes
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        example.com/gpu-model: h100-08gb
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
