"""Models that estimate a target's composition, and name it from that."""
