"""All that is formatted for a terminal."""
