"""Address and path resolution, the subnet manager, IPoIB and SDP."""
