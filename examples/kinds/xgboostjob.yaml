# The smallest XGBoostJob that shows what Gangkeeper reads of this kind.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: example
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          containers:
          - name: xgboost
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
    Worker:
      replicas: 1
      template:
        spec:
          containers:
          - name: xgboost
            image: registry.example/train:1
            resources:
              limits:
                nvidia.com/gpu: '1'
