"""Measures the built gateway beside its peers. `docs/performance.md` has the method."""
