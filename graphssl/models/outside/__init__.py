"""Finding, loading, hashing and wrapping a model of the user's."""
