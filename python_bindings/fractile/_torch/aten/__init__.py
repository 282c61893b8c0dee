"""What each ATen op is in our graph. One that has no rule here is decomposed, as PyTorch does it."""
