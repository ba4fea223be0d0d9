"""Small helpers that know nothing of models: files, digests, names, escaping, limits."""
