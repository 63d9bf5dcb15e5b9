# The same job in a queue that its namespace may not use.
apiVersion: batch/v1
kind: Job
metadata:
  name: elsewhere
  namespace: ml
  labels:
    gangkeeper.io/queue: default
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello
          image: busybox:1.36
          command: [sleep, "60"]
          resources:
            requests:
              cpu: 100m
