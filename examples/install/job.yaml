# A job to try the installation with. It needs no GPU, and it names no scheduler, queue or class.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello
  namespace: ml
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
