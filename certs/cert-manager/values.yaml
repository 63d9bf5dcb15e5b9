# cert-manager issues the serving certificate, and its CA injector fills in caBundle.
tls:
  mode: certManager
  certManager:
    # The issuer in issuer.yaml. Leave this out and the chart makes an issuer of its own.
    issuerRef:
      kind: Issuer
      name: webhook-ca
