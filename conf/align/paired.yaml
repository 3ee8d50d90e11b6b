method: paired
