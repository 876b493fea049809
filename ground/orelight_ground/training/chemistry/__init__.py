"""Train a chemistry model on simulated compositions, and adapt one to new classes and standards."""
