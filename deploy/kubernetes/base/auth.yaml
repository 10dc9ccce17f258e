apiVersion: apps/v1
kind: Deployment
metadata:
  name: auth
  labels: {veilface.io/service: auth}
spec:
  replicas: 2
  selector:
    matchLabels: {app: auth}
  template:
    metadata:
      labels: {app: auth}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: auth}}}
      containers:
        - name: auth
          image: veilface
          command: [python, -m, veilface_auth]
          env:
            - {name: VEILFACE_HTTP_PORT, value: "7001"}
            - {name: VEILFACE_ADMIN_KEY_FILE, value: /run/secrets/admin.key}
            - {name: VEILFACE_DATABASE_URL, value: "postgresql://veilface@postgres/veilface"}
            - {name: VEILFACE_DATABASE_PASSWORD_FILE, value: /run/secrets/postgres.password}
            - {name: VEILFACE_REDIS_URL, value: "redis://redis"}
            - {name: VEILFACE_REDIS_PASSWORD_FILE, value: /run/secrets/redis.password}
            # For doors on a private network, which the network policy `doors` must open too.
            - {name: VEILFACE_WEBHOOK_NETWORKS, valueFrom: {secretKeyRef: {name: doors, key: networks, optional: true}}}
            - {name: VEILFACE_MQTT_URL, valueFrom: {secretKeyRef: {name: doors, key: mqtt-url, optional: true}}}
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {cpu: 8, memory: 4Gi}
          volumeMounts:
            - {name: tls, mountPath: /run/veilface, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: secrets, mountPath: /run/secrets, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: auth-tls
            defaultMode: 0440
            items: [{key: ca.crt, path: ca.pem}, {key: tls.crt, path: certificate.pem}, {key: tls.key, path: key.pem}]
        - {name: models, persistentVolumeClaim: {claimName: models, readOnly: true}}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: {name: admin, items: [{key: key, path: admin.key}]}
              - secret: {name: postgres, items: [{key: password, path: postgres.password}]}
              - secret: {name: redis, items: [{key: password, path: redis.password}]}
---
apiVersion: v1
kind: Service
metadata:
  name: auth
spec:
  clusterIP: None
  selector: {app: auth}
  ports: [{name: rpc, port: 7000}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: auth
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: auth}
---
# gRPC balances over the headless service by itself. HTTP needs an address that does.
apiVersion: v1
kind: Service
metadata:
  name: auth-http
spec:
  selector: {app: auth}
  ports: [{name: https, port: 7001}]
