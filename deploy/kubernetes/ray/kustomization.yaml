# Matchers on KubeRay. The image is the Dockerfile's `extra` target, with EXTRA=ray.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: veilface
resources: [../base, cluster.yaml]
patches:
  - path: auth.yaml
images:
  - {name: veilface-ray, newTag: 0.1.0}
