# Training jobs kept in Git, which stay Synced although Gangkeeper has changed them.
#
# A stored job has markers and a scheduler name that its file lacks, and on TPU7x halved resources and a second
# container. The annotation below makes Argo CD (2.10 or later) compare by a server-side dry run. Gangkeeper puts its
# own changes back in that, so they are no difference, and a real edit still is. ignoreDifferences would hide both.
#
# Under Kueue, leave `suspend` out of the jobs' files, because Kueue sets that field.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: training-jobs
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true,IncludeMutationWebhook=true
spec:
  project: default
  source:
    repoURL: https://git.example.com/research/jobs.git
    targetRevision: main
    path: .
  destination:
    server: https://kubernetes.default.svc
    namespace: gangkeeper-demo
  syncPolicy:
    automated: {prune: true}
    # From the first sync on: a split TPU7x job that was made by client-side apply conflicts with it.
    syncOptions: [ServerSideApply=true]
