kinds: {control: true}
