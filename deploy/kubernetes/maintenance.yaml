# For backups and restores. It sees both the data and the keys, so delete it afterwards.
apiVersion: v1
kind: Pod
metadata:
  name: maintenance
  namespace: veilface
  labels: {app: maintenance}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
  # Keyvault's volumes attach to one node at a time.
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: keyvault}}}
  containers:
    - name: maintenance
      # The image that keyvault runs, since a backup of the keys is opened to prove it. Give it the same HSM.
      image: veilface-keyvault:0.1.0
      command: [sleep, "86400"]
      workingDir: /out
      env:
        - {name: VEILFACE_DATABASE_URL, value: "postgresql://veilface@postgres/veilface"}
        - {name: VEILFACE_DATABASE_PASSWORD_FILE, value: /run/secrets/password}
        - {name: VEILFACE_KEYS_DIR, value: /keys}
        - {name: VEILFACE_LEDGER_DIR, value: /ledger}
        - {name: TMPDIR, value: /out}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      resources:
        limits: {cpu: 1, memory: 1Gi}
      volumeMounts:
        - {name: out, mountPath: /out}
        - {name: keys, mountPath: /keys}
        - {name: ledger, mountPath: /ledger}
        - {name: password, mountPath: /run/secrets, readOnly: true}
  volumes:
    - {name: out, emptyDir: {}}
    - {name: keys, persistentVolumeClaim: {claimName: keys-keyvault-0}}
    - {name: ledger, persistentVolumeClaim: {claimName: ledger-keyvault-0}}
    - {name: password, secret: {secretName: postgres, defaultMode: 0440}}
