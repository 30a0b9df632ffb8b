"""The records that pass between stages. Nothing here decodes or does I/O."""
