# A JobSet in two stages: each is a gang of its own.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: pretrain
  namespace: gangkeeper-demo
spec:
  replicatedJobs:
    - name: tokenize
      template:
        spec:
          completions: 2
          parallelism: 2
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: tokenizer
                  image: example.com/tokenizer:1
                  resources:
                    requests:
                      cpu: "8"
                      memory: 32Gi
    - name: workers
      dependsOn:
        - name: tokenize
          status: Complete
      replicas: 2
      template:
        spec:
          completions: 4
          parallelism: 4
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: trainer
                  image: example.com/trainer:1
                  resources:
                    limits:
                      nvidia.com/gpu: 8
