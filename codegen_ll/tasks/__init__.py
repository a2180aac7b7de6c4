"""Tasks that train a model and then score it: fine-tuning, and the three of Liu et al. (EECS)."""
