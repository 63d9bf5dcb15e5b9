apiVersion: v1
kind: Namespace
metadata:
  name: ml
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/queue: default
    gangkeeper.io/scheduler: hived
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hivedscheduler-config, namespace: default}
data:
  hivedscheduler.yaml: |
    physicalCluster:
      cellTypes:
        NODE:
          childCellNumber: 8
          childCellType: GPU
          isNodeLevel: true
        POOL:
          childCellNumber: 100
          childCellType: NODE
    virtualClusters:
      default:
        virtualCells:
        - cellNumber: 2
          cellType: POOL.NODE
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
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: trainer:1
              resources:
                limits: {nvidia.com/gpu: '2'}
    replicas: 1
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
