"""The protocols that may run over an RDMA connection."""

from typing import Final

from rdmatop.engine.fabric.ipoib import ConnectedMode
from rdmatop.engine.fabric.sdp import SocketsDirect
from rdmatop.engine.iser.recognition import Iser
from rdmatop.engine.nvme.recognition import NvmeOverFabrics
from rdmatop.engine.rpc.recognition import RpcOverRdma
from rdmatop.engine.session import UpperProtocol
from rdmatop.engine.smb.recognition import SmbDirect

PROTOCOLS: Final[list[UpperProtocol]] = [
    RpcOverRdma(),
    ConnectedMode(),
    SocketsDirect(),
    NvmeOverFabrics(),
    Iser(),
    SmbDirect(),
]
