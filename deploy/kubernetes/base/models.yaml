# Most drivers apply fsGroup only to ReadWriteOnce volumes, so this one's class must let user 10001 write.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: models
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 10Gi}}}
---
# It gets what the volume lacks, the liveness model too.
# Models are loaded at start, so restart edge and auth once this has run.
apiVersion: batch/v1
kind: Job
metadata:
  name: model
spec:
  # Or the next release could not be applied: a Job cannot be changed.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app: model}
    spec:
      restartPolicy: OnFailure
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: model
          image: veilface
          command:
            - sh
            - -c
            - |
              mkdir -p "$XDG_DATA_HOME/veilface/models" && exec veilface models pull
              echo "User 10001 cannot write to the volume 'models'. See 'The shared volume' in docs/operations.md." >&2
              exit 1
          env: [{name: XDG_DATA_HOME, value: /models}]
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {cpu: 2, memory: 4Gi}
          volumeMounts: [{name: models, mountPath: /models}]
      volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
