"""What a fit gives to its user."""
