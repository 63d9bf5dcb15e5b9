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
    rotationPolicy: Never # The CA keeps its key when it is renewed, so the certificates that it signed stay valid.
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
