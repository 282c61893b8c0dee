"""What every layer speaks of: dtypes, storage, tensors, annotations, tilings and errors."""
