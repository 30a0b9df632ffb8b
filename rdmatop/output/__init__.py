"""Headless output: text, JSON and extracted files."""
