# A long-lived private CA, so that caBundle stays the same when the serving certificate is renewed.
# Apply it in the release's namespace.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: webhook-ca-bootstrap
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: webhook-ca
spec:
  isCA: true
  commonName: webhook-ca
  secretName: webhook-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never # A renewed CA then still vouches for the certificates it has signed.
  issuerRef:
    kind: Issuer
    name: webhook-ca-bootstrap
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: webhook-ca
spec:
  ca:
    secretName: webhook-ca
