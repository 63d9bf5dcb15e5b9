# Two bare Pods that are of no use without each other.
apiVersion: v1
kind: Pod
metadata:
  name: actor
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/group: self-play
  annotations:
    scheduling.volcano.sh/group-min-member: "2"
spec:
  restartPolicy: Never
  containers:
    - name: actor
      image: example.com/actor:1
      resources:
        limits:
          nvidia.com/gpu: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: learner
  namespace: gangkeeper-demo
  labels:
    gangkeeper.io/group: self-play
  annotations:
    scheduling.volcano.sh/group-min-member: "2"
spec:
  restartPolicy: Never
  containers:
    - name: learner
      image: example.com/learner:1
      resources:
        limits:
          nvidia.com/gpu: 4
