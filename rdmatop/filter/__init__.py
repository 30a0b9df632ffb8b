"""The language of / and --filter. What a field holds in each table is in `views/fields.py`."""
