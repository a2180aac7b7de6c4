"""Measures how often a model is right."""
