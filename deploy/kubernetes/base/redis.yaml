apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: redis
          image: redis:7-bookworm
          command: [sh, -c, 'echo "requirepass $(cat /run/secrets/password)" > /tmp/redis.conf && exec redis-server /tmp/redis.conf --save ""']
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 5}
          livenessProbe: {exec: {command: [sh, -c, "redis-cli ping | grep -q NOAUTH"]}, periodSeconds: 5, timeoutSeconds: 3}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: 1, memory: 256Mi}
          volumeMounts:
            - {name: password, mountPath: /run/secrets, readOnly: true}
      volumes:
        - {name: password, secret: {secretName: redis, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app: redis}
  ports: [{name: redis, port: 6379}]
