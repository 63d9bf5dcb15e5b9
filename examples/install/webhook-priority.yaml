# A class for Gangkeeper's own pods. It must be above every training job's, so that no job can preempt the webhook.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gangkeeper
value: 1000000000
