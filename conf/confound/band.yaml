kinds: {band: true}
