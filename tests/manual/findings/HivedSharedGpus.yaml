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
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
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
          limits: {nvidia.com/gpu: 1}
      - name: other
        image: trainer:1
        resources:
          limits: {nvidia.com/gpu: 1}
