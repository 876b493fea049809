"""From one frame's bins to the classifier's features."""
