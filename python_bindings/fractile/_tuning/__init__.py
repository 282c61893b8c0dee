"""The search among tilings, and the review and transfer of its records."""
