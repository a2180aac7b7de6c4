"""From C sources to training data."""
