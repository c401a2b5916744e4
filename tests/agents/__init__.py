"""Real coding agents through `doorward run`, against a scripted backend."""
