"""Saving a capture as pcapng, with the host state inside."""
