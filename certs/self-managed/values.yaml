# The default. Gangkeeper makes its own CA and serving certificate, and replaces each at two thirds of its life.
tls:
  mode: selfManaged
  selfManaged:
    caLifetimeSeconds: 31536000 # One year. The default is ten.
    leafLifetimeSeconds: 2592000 # 30 days. The default is 90.
