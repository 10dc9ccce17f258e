apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: matchers}
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: "0", include-dashboard: "false", disable-usage-stats: "true"}
    template: &node
      metadata:
        labels: {app: matcher}
      spec:
        automountServiceAccountToken: false
        securityContext: {runAsUser: 10001, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: ray
            image: veilface-ray:0.1.0
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            # KubeRay's own probes need wget.
            readinessProbe: {exec: {command: [sh, -c, "grep -qx raylet /proc/[0-9]*/comm"]}}
            livenessProbe: {exec: {command: [sh, -c, "grep -qx raylet /proc/[0-9]*/comm"]}, initialDelaySeconds: 60}
            env:
              - {name: RAY_AUTH_MODE, value: token}
              - {name: RAY_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: ray, key: token}}}
            resources:
              requests: {cpu: 2, memory: 4Gi}
              limits: {cpu: 4, memory: 4Gi}
  workerGroupSpecs:
    # Each replica of auth has actors of its own, so there is one for each of two replicas' two matchers.
    - groupName: matchers
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams: {num-cpus: "1"}
      template: *node
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ray}
spec:
  podSelector: &nodes {matchExpressions: [{key: app, operator: In, values: [auth, matcher]}]}
  ingress:
    - from: [{podSelector: *nodes}]
