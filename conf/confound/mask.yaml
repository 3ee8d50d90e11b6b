kinds: {mask: true}
