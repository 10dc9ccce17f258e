apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-crypto
  labels: {veilface.io/service: gpu-crypto}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gpu-crypto}
  template:
    metadata:
      labels: {app: gpu-crypto}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: gpu-crypto
          image: veilface
          command: [python, -m, veilface_gpucrypto]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: 2, memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /run/veilface, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: gpu-crypto-tls
            defaultMode: 0440
            items: [{key: ca.crt, path: ca.pem}, {key: tls.crt, path: certificate.pem}, {key: tls.key, path: key.pem}]
---
apiVersion: v1
kind: Service
metadata:
  name: gpu-crypto
spec:
  clusterIP: None
  selector: {app: gpu-crypto}
  ports: [{name: rpc, port: 7000}]
