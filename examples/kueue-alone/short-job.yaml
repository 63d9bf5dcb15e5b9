# A job that would run for an hour, but has a time limit of 20 seconds.
apiVersion: batch/v1
kind: Job
metadata:
  name: short
  namespace: ml
  labels:
    kueue.x-k8s.io/queue-name: research
    gangkeeper.io/time-limit: 20s
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            limits:
              nvidia.com/gpu: 1
