"""The InfiniBand transport, native or as RoCE."""
