kinds: {lag: true}
