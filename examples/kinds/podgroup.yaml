# The smallest PodGroup that shows what Gangkeeper reads of this kind.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: example
spec:
  minMember: 2
