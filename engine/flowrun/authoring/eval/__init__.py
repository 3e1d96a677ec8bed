"""`flowrun eval`: measures verdicts on claims whose truth is known, with one ordinary run for each."""
