"""What a rover found: fetching it, reading it, reporting on it, and naming what was unknown."""
