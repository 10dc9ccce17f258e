apiVersion: v1
kind: Namespace
metadata:
  name: veilface
  labels: {pod-security.kubernetes.io/enforce: restricted}
