kinds: {}
