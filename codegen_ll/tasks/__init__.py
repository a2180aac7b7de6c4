"""Tasks that train and then score: fine-tuning, and the three of the EECS paper."""
