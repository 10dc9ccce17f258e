apiVersion: apps/v1
# A StatefulSet only so that one replica has a name that lasts: see the Service `cameras`.
kind: StatefulSet
metadata:
  name: edge
  labels: {veilface.io/service: edge}
spec:
  replicas: 2
  serviceName: edge
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: edge}
  template:
    metadata:
      labels: {app: edge}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: edge}}}
      containers:
        - name: edge
          image: veilface
          command: [python, -m, veilface_edge]
          env:
            - {name: VEILFACE_PORT, value: "8000"}
            - {name: VEILFACE_CAMERA_PORT, value: "8743"}
            - {name: VEILFACE_AUTH_RPC_ADDRESS, value: "auth:7000"}
            - {name: VEILFACE_AUTH_HTTP_ADDRESS, value: "auth-http:7001"}
          resources:
            requests: {cpu: 1, memory: 512Mi}
            limits: {cpu: 4, memory: 2Gi}
          volumeMounts:
            - {name: tls, mountPath: /run/veilface, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: edge-tls
            defaultMode: 0440
            items: [{key: ca.crt, path: ca.pem}, {key: tls.crt, path: certificate.pem}, {key: tls.key, path: key.pem}]
        - {name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}
---
apiVersion: v1
kind: Service
metadata:
  name: edge
spec:
  selector: {app: edge}
  ports: [{name: http, port: 8000}]
---
# A camera's decisions and live view come from the replica that it is connected to, so both go to the same one.
apiVersion: v1
kind: Service
metadata:
  name: cameras
spec:
  selector: {statefulset.kubernetes.io/pod-name: edge-0}
  ports: [{name: http, port: 8000}, {name: link, port: 8743}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edge
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: edge}
