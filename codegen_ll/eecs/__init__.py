"""EECS (Liu et al., 2025), which embeds IR."""
