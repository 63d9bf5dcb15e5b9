# The smallest Job that shows what Gangkeeper reads of this kind.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: example
spec:
  tasks:
  - name: a
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: registry.example/train:1
          resources:
            limits:
              nvidia.com/gpu: '1'
