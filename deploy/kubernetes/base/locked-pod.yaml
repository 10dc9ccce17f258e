- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: tmp, mountPath: /tmp}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tmp, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# Their variables, such as REDIS_PORT, are of no use here.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
