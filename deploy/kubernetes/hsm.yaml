# Opens the way to a network HSM. Put in your own network and ports before you apply it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: hsm, namespace: veilface}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [keyvault, maintenance]}]}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 10.30.0.10/32}}]
      ports: [{port: 1792}]
