crds:
  install: true
