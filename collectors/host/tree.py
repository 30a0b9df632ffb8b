"""Which sysfs files describe a host, and reading them here. A remote shell reads the same ones."""

import glob
import os
from collections.abc import Iterable

Tree = dict[str, str]
"""The text of each file, by its path below /sys/class."""

EMPTY_GID = ":".join(["0000"] * 8)

DEVICE_FILES = (
    *("node_type", "node_desc", "parent", "device/uevent", "device/net/*/dev_port"),
    *(f"ports/*/{name}" for name in ("state", "phys_state", "rate", "link_layer", "lid", "sm_lid")),
)
GID_FILES = ("ports/*/gids/*", "ports/*/gid_attrs/*/*")
# Enough to name the netdev, and its addresses on RoCE.
FIRST_GID_FILES = ("ports/*/gid_attrs/ndevs/[0-9]", "ports/*/gids/[0-9]")
COUNTER_FILES = ("hw_counters/*", "ports/*/counters/*", "ports/*/hw_counters/*")
NETDEV_FILES = ("type", "operstate", "address", "mtu", "speed", "mode", "pkey", "lower_*/type")
NETDEV_COUNTER_FILES = ("statistics/[rt]x_[bdep]*",)


def patterns(kind: str, names: Iterable[str], files: Iterable[str]) -> list[str]:
    """Patterns that mean the same to `glob` and to a shell, whatever the names hold."""
    return [f"{kind}/{glob.escape(name)}/{file}" for name in names for file in files]


INVENTORY = (
    *(f"infiniband/*/{file}" for file in DEVICE_FILES + FIRST_GID_FILES),
    *(f"net/*/{file}" for file in NETDEV_FILES),
)


def changing(devices: list[str], netdevs: list[str]) -> list[str]:
    """What is read every second. GID tables have up to a thousand files, and are read apart."""
    return patterns("infiniband", devices, DEVICE_FILES + COUNTER_FILES) + patterns(
        "net", netdevs, NETDEV_FILES + NETDEV_COUNTER_FILES
    )


def presence(device: str, verbs: bool) -> list[str]:
    """The file that `can_be_opened` looks at."""
    if verbs:
        return patterns("infiniband", [device.partition(":")[0]], ["node_type"])
    return patterns("net", ["lo" if device == "any" else device], ["flags"])


def can_be_opened(files: Tree) -> bool:
    """Whether an RDMA device is there, or a netdev is there and set up (IFF_UP is bit 0)."""
    return any(
        path.endswith("node_type") or text[-1:] in "13579bdf" for path, text in files.items()
    )


def gid_tables(devices: list[str]) -> list[str]:
    return patterns("infiniband", devices, GID_FILES)


def read(wanted: Iterable[str]) -> Tree:
    # libibverbs honours SYSFS_PATH too, so both see the same devices.
    root = os.path.join(os.environ.get("SYSFS_PATH", "/sys"), "class")
    tree = {}
    for pattern in wanted:
        for path in glob.glob(pattern, root_dir=root):
            try:
                with open(os.path.join(root, path), "rb", buffering=0) as file:
                    text = file.read(4096).decode(errors="replace").strip()
            except OSError:
                continue  # unused slots and links that are down answer EINVAL
            if text and text != EMPTY_GID:
                tree[path] = text
    return tree


def from_grep(lines: Iterable[str]) -> Tree:
    """The tree that `grep -H . FILES` printed."""
    tree: Tree = {}
    for line in lines:
        # A device's name may hold colons, so the one that ends the path is sought after it.
        start = line.find("/", line.find("/") + 1)
        colon = line.find(":", start)
        if line.startswith(("infiniband/", "net/")) and 0 < start < colon:
            path, text = line[:colon], line[colon + 1 :].strip()
            tree[path] = f"{tree[path]}\n{text}" if path in tree else text
    return tree


def below(tree: Tree, folder: str) -> Tree:
    prefix = folder + "/"
    return {path[len(prefix) :]: text for path, text in tree.items() if path.startswith(prefix)}


def folders(tree: Tree) -> list[str]:
    return sorted({path.partition("/")[0] for path in tree})
