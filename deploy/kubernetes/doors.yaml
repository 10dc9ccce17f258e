# Lets auth reach doors' relays and their broker. Put in your own network and ports before you apply it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: doors, namespace: veilface}
spec:
  podSelector: {matchLabels: {app: auth}}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 192.168.10.0/24}}]
      ports: [{port: 80}, {port: 1883}, {port: 8883}]
