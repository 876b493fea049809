"""Score the published methods and our own on the same frames and the same splits."""
