"""Where packets and host state come from."""
