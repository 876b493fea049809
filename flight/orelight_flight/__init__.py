"""The daemon: instrument links, laser budget, commands, model store and log."""
