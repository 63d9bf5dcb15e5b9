# Your own certificate, for <name>.<namespace>.svc. You renew it; Gangkeeper serves the new one without a restart.
tls:
  mode: provided
  provided:
    # A kubernetes.io/tls Secret in the release's namespace.
    secretName: gangkeeper-provided
    # caBundle, the PEM of the CA that signed it, is required too: --set-file tls.provided.caBundle=ca.crt
