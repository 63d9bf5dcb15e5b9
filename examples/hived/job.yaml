# A Job in a HiveD virtual cluster of two 8-GPU nodes. Raise it to 3 pods and it is refused.
apiVersion: v1
kind: ConfigMap
metadata:
  # HiveD's own configuration, which the chart's hived.configMap names. Do not apply this over a real one.
  name: hivedscheduler-config
  namespace: default
data:
  hivedscheduler.yaml: |
    physicalCluster:
      skuTypes:
        H100: {gpu: 1, cpu: 12, memory: 200Gi}
      cellTypes:
        H100-NODE: {childCellType: H100, childCellNumber: 8, isNodeLevel: true}
        H100-RACK: {childCellType: H100-NODE, childCellNumber: 2}
      physicalCells:
        - cellType: H100-RACK
          cellChildren: [{cellAddress: gpu-a}, {cellAddress: gpu-b}]
    virtualClusters:
      vision:
        virtualCells:
          - {cellType: H100-RACK.H100-NODE, cellNumber: 2}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-hived
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/scheduler: hived
    gangkeeper.io/queue: vision
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: demo-hived
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: example.com/trainer:1
          resources:
            limits:
              nvidia.com/gpu: 8
