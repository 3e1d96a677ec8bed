"""What every other package shares: errors, text, schemas, and plain data."""
