"""One module for each `orelight` command: its options, and what it prints."""
