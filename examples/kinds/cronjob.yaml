# The smallest CronJob that shows what Gangkeeper reads of this kind.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: example
spec:
  schedule: 0 2 * * *
  jobTemplate:
    spec:
      completionMode: Indexed
      parallelism: 2
      completions: 2
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
