"""A real Yamcs on loopback, for `make yamcs` and `make test-yamcs`."""
