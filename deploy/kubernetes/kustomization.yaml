# Put your own rules.yaml, tables and image here, then:  kubectl apply -k deploy/kubernetes
# The workers also need the Secret that deployment.yaml describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, disruption-budget.yaml, scaling.yaml]

images:
  - {name: streamsift, newName: registry.example.com/streamsift, newTag: 0.1.0}

configMapGenerator:
  # One ConfigMap, so that rules and tables change together. It holds 1 MiB at most: make a larger table a topic.
  - name: streamsift-rules
    files: [rules.yaml, depots.csv]
    # The name stays the same, so that running workers reload the files instead of being replaced.
    options: {disableNameSuffixHash: true}
