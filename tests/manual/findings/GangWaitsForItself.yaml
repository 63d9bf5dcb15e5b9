apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  tasks:
  - name: workers
    replicas: 2
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: trainer:1
          resources:
            limits: {nvidia.com/gpu: '8'}
  - name: launcher
    replicas: 1
    dependsOn:
      name: [workers]
    template:
      spec:
        restartPolicy: Never
        containers:
        - {name: main, image: 'trainer:1'}
  minAvailable: 3
