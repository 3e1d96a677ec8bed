"""What every other package shares: errors, text, schemas, and plain data."""

VERSION = "0.2.0"
