# What Veilface's four services share. Only keyvault's own volume holds a key.
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value: [{configMapRef: {name: settings}}]
- op: add
  path: /spec/template/spec/containers/0/startupProbe
  value: {httpGet: {path: /healthz, port: 9100}, periodSeconds: 2, failureThreshold: 60}
- op: add
  path: /spec/template/spec/containers/0/livenessProbe
  value: {httpGet: {path: /healthz, port: 9100}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 4}
- op: add
  path: /spec/template/spec/containers/0/readinessProbe
  value: {httpGet: {path: /readyz, port: 9100}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 2}
- op: add
  path: /spec/template/metadata/annotations
  value: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
- op: add
  path: /spec/template/spec/terminationGracePeriodSeconds
  value: 35
