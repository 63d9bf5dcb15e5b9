# What the platform team sets up once. The examples beside this file rest on it.
apiVersion: v1
kind: Namespace
metadata:
  name: gangkeeper-demo
  labels:
    gangkeeper.io/mode: enforce
    gangkeeper.io/queue: demo-training
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: demo-training
spec:
  weight: 1
  capability:
    nvidia.com/gpu: "64"
    google.com/tpu: "16"
# For `gangkeeper check`. In a cluster this is ignored, and Volcano opens the queue.
status:
  state: Open
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: demo-urgent
value: 1000
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: demo-pytorch
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: example.com/trainer:1
                      volumeMounts:
                        - {name: shm, mountPath: /dev/shm}
                  volumes:
                    - {name: shm, emptyDir: {medium: Memory}}
