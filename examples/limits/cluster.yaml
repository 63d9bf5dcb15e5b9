# A debug queue: each job in it may have 8 GPUs for 2 hours.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: demo-debug
  labels:
    gangkeeper.io/max-time-limit: 2h
  annotations:
    gangkeeper.io/max-resources: nvidia.com/gpu=8
spec:
  weight: 1
# For `gangkeeper check`. In a cluster this is ignored, and Volcano opens the queue.
status:
  state: Open
