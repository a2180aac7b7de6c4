"""The Transformer layers that every family of models is built from."""
