"""What every live source shares: child processes, their streams, and the loop that joins them."""
