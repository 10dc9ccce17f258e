# One instance, to start with. Point auth at a managed PostgreSQL for failover: see ../database.yaml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  replicas: 1
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: postgres
          image: postgres:15-bookworm
          env:
            - {name: POSTGRES_USER, value: veilface}
            - {name: POSTGRES_PASSWORD_FILE, value: /run/secrets/password}
            - {name: PGDATA, value: /var/lib/postgresql/data/database}
          readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1, -U, veilface]}, periodSeconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: 4, memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: shm, mountPath: /dev/shm}
            - {name: password, mountPath: /run/secrets, readOnly: true}
      volumes:
        - {name: sockets, emptyDir: {}}
        # For parallel queries. A pod otherwise has 64 MB.
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
        - {name: password, secret: {secretName: postgres, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  clusterIP: None
  selector: {app: postgres}
  ports: [{name: sql, port: 5432}]
