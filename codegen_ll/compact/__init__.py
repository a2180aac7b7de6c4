"""The pointer Transformer, which translates the compact representation."""
