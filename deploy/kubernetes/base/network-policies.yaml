# Nothing comes in unless it is allowed below, and nothing leaves the namespace but DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{podSelector: {}}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
        # A node-local cache is on the node's own network, so no selector matches it. It answers at a link-local
        # address, or at the DNS Service's, which differs from cluster to cluster.
        - ipBlock: {cidr: 169.254.0.0/16}
        - ipBlock: {cidr: 10.0.0.0/8}
        - ipBlock: {cidr: 100.64.0.0/10}
        - ipBlock: {cidr: 172.16.0.0/12}
        - ipBlock: {cidr: 192.168.0.0/16}
        - ipBlock: {cidr: "fc00::/7"}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: edge}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [edge]}]}
  ingress:
    - ports: [{port: 8000}, {port: 8743}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: auth}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [auth]}]}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [edge]}]}}]
      ports: [{port: 7000}, {port: 7001}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: keyvault}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [keyvault]}]}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [edge, auth, gpu-crypto]}]}}]
      ports: [{port: 7000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gpu-crypto}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [gpu-crypto]}]}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [edge, auth]}]}}]
      ports: [{port: 7000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [postgres]}]}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [auth, matcher, maintenance]}]}}]
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [redis]}]}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [auth]}]}}]
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: metrics}
spec:
  podSelector: {}
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 9100}]
---
# Webhooks, and the model's download.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: outside}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [auth, model]}]}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}}]
      ports: [{port: 443}]
