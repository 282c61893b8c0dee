"""What each ATen op is in our graph. One without a rule here is decomposed, as PyTorch does it."""
