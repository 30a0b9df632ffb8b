"""Several capture files as one source: a ring of files, or the same traffic from two places."""
