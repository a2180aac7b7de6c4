"""Other people's torch models, on our tokens and behind our constraints. See docs/own-model.md."""
