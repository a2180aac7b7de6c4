"""The Transformer of Guo & Moses, which translates C and IR as sequences of text tokens."""
