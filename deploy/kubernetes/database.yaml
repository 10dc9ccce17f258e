# Opens the way to a managed PostgreSQL, or its PgBouncer. Put in your own network and ports before you apply it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: database, namespace: veilface}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [auth, matcher, maintenance]}]}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 10.20.0.0/24}}]
      ports: [{port: 5432}, {port: 6432}]
