# For cert-manager. A certificate's only name is its service's, and that is all the authority that it gives.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: authority}
spec:
  isCA: true
  commonName: Veilface services
  secretName: authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: services}
spec: {ca: {secretName: authority}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: edge}
spec:
  secretName: edge-tls
  dnsNames: [edge]
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: services}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: auth}
spec:
  secretName: auth-tls
  dnsNames: [auth]
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: services}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: keyvault}
spec:
  secretName: keyvault-tls
  dnsNames: [keyvault]
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: services}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gpu-crypto}
spec:
  secretName: gpu-crypto-tls
  dnsNames: [gpu-crypto]
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: services}
