# The smallest JobSet that shows what Gangkeeper reads of this kind.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: example
spec:
  replicatedJobs:
  - name: a
    template:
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
