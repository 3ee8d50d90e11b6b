kinds: {pairs: true}
