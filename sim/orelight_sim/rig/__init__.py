"""Hardware in the loop: the real daemon, an emulated instrument, and the faults between them."""
