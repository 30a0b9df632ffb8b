"""TCP reassembly, and the two framings on top of it: iWARP and RPC records."""
