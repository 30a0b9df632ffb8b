"""Detail trees. This is cold code: it decodes every field, and only on demand."""
