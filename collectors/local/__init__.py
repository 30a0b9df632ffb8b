"""Capture on this machine."""
