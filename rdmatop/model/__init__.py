"""The records that pass between stages. Nothing here decodes a packet or does I/O."""
