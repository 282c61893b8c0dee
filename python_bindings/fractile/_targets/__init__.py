"""What differs between the kinds of target. No other folder asks which kind it has."""
