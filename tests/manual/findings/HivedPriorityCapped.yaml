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
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 5000
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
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
      priorityClassName: urgent
