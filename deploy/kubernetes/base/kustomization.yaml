apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veilface

resources:
  - namespace.yaml
  - certificates.yaml
  - edge.yaml
  - auth.yaml
  - keyvault.yaml
  - gpu-crypto.yaml
  - postgres.yaml
  - redis.yaml
  - models.yaml
  - network-policies.yaml

configMapGenerator:
  - name: settings
    literals:
      - VEILFACE_PORT=7000
      - VEILFACE_KEYVAULT_ADDRESS=keyvault:7000
      - VEILFACE_GPU_CRYPTO_ADDRESS=gpu-crypto:7000
      - VEILFACE_DRAIN_SECONDS=5
      # Of browser apps that may call the API, with commas between.
      - VEILFACE_ALLOWED_ORIGINS=
      - XDG_DATA_HOME=/models
      # How many days audit entries are kept. Empty keeps them all.
      - VEILFACE_AUDIT_DAYS=

patches:
  - path: service-pod.yaml
    target: {labelSelector: veilface.io/service}
  - path: locked-pod.yaml
    target: {kind: Deployment|StatefulSet|Job}

# Set newName to where you have pushed them.
images:
  - {name: veilface, newTag: 0.1.0}
  - {name: veilface-keyvault, newTag: 0.1.0}
