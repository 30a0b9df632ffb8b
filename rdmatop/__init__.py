"""Capture and troubleshoot RDMA storage traffic.

The command line and its JSON are the public interface. Every module here is internal.
"""

__all__ = ["__version__"]
__version__ = "0.1.0"
