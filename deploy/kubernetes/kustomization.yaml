# kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base # or `dask`, which is the base with a cluster to train on
images:
  - name: moonfit
    newName: registry.example.com/moonfit # yours, built with EXTRA=cluster
    newTag: 0.3.0
