apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: own, namespace: ml}
spec: {minMember: 2, queue: research}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train, namespace: ml}
spec:
  replicatedJobs:
  - name: leader
    template:
      spec:
        completionMode: Indexed
        parallelism: 1
        completions: 1
        template:
          metadata:
            annotations: {scheduling.k8s.io/group-name: own}
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: trainer:1
              resources:
                limits: {nvidia.com/gpu: '8'}
    replicas: 1
  - name: workers
    template:
      spec:
        completionMode: Indexed
        parallelism: 2
        completions: 2
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: trainer:1
              resources:
                limits: {nvidia.com/gpu: '8'}
    replicas: 1
