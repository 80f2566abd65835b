# One Application for a folder of yours whose kustomization lists schedop's manifests and your profiles.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: schedulers
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example/platform.git
    path: schedulers
    targetRevision: main
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      - ServerSideApply=true
