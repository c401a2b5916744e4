# kubectl apply -k deploy/kubernetes, after the steps in docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - scaling.yaml
images:
  # Where you pushed the image that deploy/Dockerfile builds.
  - {name: doorward, newName: registry.example.com/doorward, newTag: 0.4.0}
configMapGenerator:
  - name: doorward-policy
    files: [policy.yaml]
    # With a fixed name, a new policy is reloaded by running pods, whose caches stay warm.
    options: {disableNameSuffixHash: true}
