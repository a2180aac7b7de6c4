"""The three tasks of the EECS paper."""
