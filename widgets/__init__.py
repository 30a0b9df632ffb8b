"""The screen. It draws views, and knows nothing of packets."""
