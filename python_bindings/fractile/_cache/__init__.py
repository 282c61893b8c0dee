"""What outlasts a call: programs in memory, compiled code on disk, and tuning records."""
