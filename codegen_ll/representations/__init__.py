"""The ways that C and IR are shown to a model."""
