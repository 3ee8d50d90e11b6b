format: embeddings
