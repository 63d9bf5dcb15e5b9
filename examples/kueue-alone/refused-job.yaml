# A job that asks for a GPU and names no LocalQueue, so Kueue would not count it.
apiVersion: batch/v1
kind: Job
metadata:
  name: outside
  namespace: ml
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
