import random
import signal
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest

# Last on the path, so that an installed, compiled rdmatop is tested rather than the source tree.
sys.path.append(str(Path(__file__).parent.parent))
pytest.register_assert_rewrite("tests.collectors.rigs", "tests.terminal")

from tests.collectors.rigs.network import Network  # noqa: E402
from tests.collectors.rigs.sshd import EsxHost, SshHost  # noqa: E402
from tests.terminal import Terminal  # noqa: E402

# A shell's background job ignores Ctrl-C, and so would every command that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    sampled = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            sampled[item.function, marker.args[0]].append(item)
    for (_, count), cases in sampled.items():
        for case in beyond_sample(cases, count):
            case.add_marker(pytest.mark.slow)


def beyond_sample(cases, count):
    """What is left after taking, `count` times, the case with most parameter values still new."""
    left = {
        case: {(name, id(value)) for name, value in case.callspec.params.items()}
        for case in random.Random(cases[0].originalname).sample(cases, len(cases))
    }
    taken = set()
    for _ in range(min(count, len(cases))):
        taken |= left.pop(max(left, key=lambda case: len(left[case] - taken)))
    return left


@pytest.fixture
def network(tmp_path):
    """The test, and all that it starts, run inside a new network namespace."""
    with closing(Network(tmp_path)) as network, network.entered():
        yield network


@pytest.fixture
def esx(tmp_path):
    with closing(EsxHost(tmp_path / "esx")) as host:
        yield host


@pytest.fixture
def linux_host(tmp_path, network):
    """An SSH server inside `network`, with busybox and nothing else until a test installs it."""
    with closing(SshHost(tmp_path / "linux", network)) as host:
        yield host


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.hang_up()
