kinds: {shuffle: true}
