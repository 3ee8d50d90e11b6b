format: nsd
