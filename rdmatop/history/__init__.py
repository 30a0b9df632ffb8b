"""What the screen can go back to: calls and frames, in bounded memory."""
