apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels: {gangkeeper.io/mode: enforce, gangkeeper.io/queue: default, gangkeeper.io/scheduler: hived}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hivedscheduler-config, namespace: default}
data: {hivedscheduler.yaml: "physicalCluster:\n  cellTypes:\n    NODE:\n      childCellNumber: 8\n      childCellType:\
    \ GPU\n      isNodeLevel: true\n    POOL:\n      childCellNumber: 100\n      childCellType: NODE\nvirtualClusters:\n\
    \  default:\n    virtualCells:\n    - cellNumber: 2\n      cellType: POOL.NODE\n"}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train, namespace: ml}
spec:
  replicatedJobs:
  - name: workers
    template:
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
                limits: {nvidia.com/gpu: '8'}
    replicas: 1
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train, namespace: ml}
spec:
  replicatedJobs:
  - name: workers
    template:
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
                limits: {nvidia.com/gpu: '8'}
    replicas: 2
