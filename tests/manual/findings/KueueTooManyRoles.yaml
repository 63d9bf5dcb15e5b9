apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team, namespace: ml}
spec: {clusterQueue: pool}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: pool}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: gpus
      resources:
      - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpus}
spec: {}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  namespace: ml
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  replicatedJobs:
  - name: part-0
    template: &id001
      spec:
        completionMode: Indexed
        parallelism: 1
        completions: 1
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: trainer:1
              resources:
                limits: {nvidia.com/gpu: '1'}
  - name: part-1
    template: *id001
  - name: part-2
    template: *id001
  - name: part-3
    template: *id001
  - name: part-4
    template: *id001
  - name: part-5
    template: *id001
  - name: part-6
    template: *id001
  - name: part-7
    template: *id001
  - name: part-8
    template: *id001
