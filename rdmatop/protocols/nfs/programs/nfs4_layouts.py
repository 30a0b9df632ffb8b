"""What pNFS's opaque bodies hold, for files (RFC 8881) and flexible files (RFC 8435)."""

from rdmatop.protocols.nfs.programs.nfs4_flags import OPERATION
from rdmatop.protocols.nfs.programs.nfs4_types import ID16, NET_ADDRESS, STATEID, STATUS
from rdmatop.protocols.nfs.wire import schema as x
from rdmatop.protocols.nfs.wire.schema import BOOL, FILE_HANDLE, STRING, U32, U64, struct

FILES, FLEX_FILES = 1, 4

# Flags in the low six bits, and the stripe unit in the rest.
STRIPING = x.flags("DENSE COMMIT_THRU_MDS IO_ADVISE_THRU_MDS")
STRIPING.style = "striping"
FILE_LAYOUT = struct(
    device=ID16, striping=STRIPING, first_stripe_index=U32, pattern_offset=U64,
    handles=x.array(FILE_HANDLE),
)  # fmt: skip
FILE_DEVICE = struct(stripe_indices=x.array(U32), data_servers=x.array(x.array(NET_ADDRESS)))

DATA_SERVER = struct(
    device=ID16, efficiency=U32, stateid=STATEID, handles=x.array(FILE_HANDLE), user=STRING,
    group=STRING,
)  # fmt: skip
FLEX_LAYOUT = struct(
    stripe_unit=U64,
    mirrors=x.array(struct(data_servers=x.array(DATA_SERVER))),
    flags=x.flags("NO_LAYOUTCOMMIT NO_IO_THRU_MDS NO_READ_IO WRITE_ONE_MIRROR"),
    stats_collect_hint=U32,
)
FLEX_DEVICE = struct(
    addresses=x.array(NET_ADDRESS),
    versions=x.array(
        struct(version=U32, minor_version=U32, rsize=U32, wsize=U32, tightly_coupled=BOOL)
    ),
)
SPAN = x.fixed(12, "span")
LATENCY = struct(
    ops_requested=U64, bytes_requested=U64, ops_completed=U64, bytes_completed=U64,
    bytes_not_delivered=U64, busy_time=SPAN, completion_time=SPAN,
)  # fmt: skip
FLEX_UPDATE = struct(
    server=NET_ADDRESS, handle=FILE_HANDLE, read=LATENCY, write=LATENCY, duration=SPAN, local=BOOL
)
IO_INFO = struct(count=U64, bytes=U64)
DEVICE_ERRORS = x.array(struct(device=ID16, status=STATUS, operation=OPERATION))
SEGMENT = {"offset": U64, "length": U64, "stateid": STATEID}
FLEX_RETURN = struct(
    errors=x.array(struct(**SEGMENT, errors=DEVICE_ERRORS)),
    statistics=x.array(
        struct(**SEGMENT, read=IO_INFO, write=IO_INFO, device=ID16, update=FLEX_UPDATE)
    ),
)

LAYOUT_BODY = x.enclosed({FILES: FILE_LAYOUT, FLEX_FILES: FLEX_LAYOUT})
DEVICE_ADDRESS = x.enclosed({FILES: FILE_DEVICE, FLEX_FILES: FLEX_DEVICE})
RETURN_BODY = x.enclosed({FLEX_FILES: FLEX_RETURN})
STATISTICS = x.enclosed({FLEX_FILES: FLEX_UPDATE})
