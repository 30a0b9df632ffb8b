"""Stateless decoders. They read bytes, and remember nothing from one packet to the next."""
