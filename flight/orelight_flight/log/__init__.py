"""The daemon's log: MCAP files of verdicts and of raw frames, and the bundles that were used."""
