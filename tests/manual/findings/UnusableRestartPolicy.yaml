apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train, namespace: ml}
spec:
  replicatedJobs:
  - name: workers
    template:
      spec:
        completionMode: Indexed
        parallelism: 2
        completions: 2
        template:
          spec:
            restartPolicy: Always
            containers:
            - name: main
              image: trainer:1
              resources:
                limits: {nvidia.com/gpu: '8'}
    replicas: 1
