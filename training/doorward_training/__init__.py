"""Trains, exports and measures the detector that doorward embeds."""
