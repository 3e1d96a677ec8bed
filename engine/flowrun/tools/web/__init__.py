"""WebFetch and WebSearch, and the guard on what they may reach."""
