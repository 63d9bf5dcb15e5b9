# A TPU7x Job on a slice of two hosts: its four-chip container becomes two, one for each NUMA node.
apiVersion: batch/v1
kind: Job
metadata:
  name: maxtext
  namespace: gangkeeper-demo
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        cloud.google.com/gke-tpu-accelerator: tpu7x
        cloud.google.com/gke-tpu-topology: 2x2x2
      containers:
        - name: jax
          image: example.com/jax-trainer:1
          resources:
            limits:
              google.com/tpu: 4
              cpu: "200"
              memory: 800Gi
