"""The Fabric pane: neighbours and how they were resolved, the subnet manager and its groups."""
