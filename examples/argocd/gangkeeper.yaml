# Gangkeeper itself. It needs no ignoreDifferences: the chart renders the same each time, and leaves out the two
# fields that are filled in later, caBundle and the Secret's data.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: gangkeeper
  namespace: argocd
  annotations:
    # GKE Autopilot adds its own namespaces to each webhook's namespaceSelector, with no way to opt out. With this,
    # Argo CD compares the cluster with a dry run, which gets the same additions.
    argocd.argoproj.io/compare-options: ServerSideDiff=true,IncludeMutationWebhook=true
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/gangkeeper.git
    targetRevision: main
    path: charts/gangkeeper
    helm:
      # These values are for a cluster with Kueue and no gang scheduler. With Volcano, name a file that sets only
      # image.repository. The path starts at the chart's folder.
      valueFiles: [../../examples/kueue-alone/values.yaml]
  destination:
    server: https://kubernetes.default.svc
    namespace: gangkeeper-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
