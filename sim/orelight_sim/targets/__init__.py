"""What the laser is aimed at."""
