# The smallest PodGroup that shows what Gangkeeper reads of this kind.
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata:
  name: example
spec:
  minMember: 2
