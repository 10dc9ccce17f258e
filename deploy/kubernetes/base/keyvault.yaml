# Exactly one: its keys and its ledger are files.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: keyvault
  labels: {veilface.io/service: keyvault}
spec:
  serviceName: keyvault
  replicas: 1
  selector:
    matchLabels: {app: keyvault}
  template:
    metadata:
      labels: {app: keyvault}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: keyvault
          image: veilface-keyvault
          env:
            - {name: VEILFACE_KEYS_DIR, value: /keys}
            - {name: VEILFACE_LEDGER_DIR, value: /ledger}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 4, memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /run/veilface, readOnly: true}
            - {name: keys, mountPath: /keys}
            - {name: ledger, mountPath: /ledger}
      volumes:
        - name: tls
          secret:
            secretName: keyvault-tls
            defaultMode: 0440
            items: [{key: ca.crt, path: ca.pem}, {key: tls.crt, path: certificate.pem}, {key: tls.key, path: key.pem}]
  volumeClaimTemplates:
    - metadata: {name: keys}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
    - metadata: {name: ledger}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: Service
metadata:
  name: keyvault
spec:
  clusterIP: None
  selector: {app: keyvault}
  ports: [{name: rpc, port: 7000}]
