"""SRP, against the kernel's truth and the specification. tshark has no decoder for it."""

import random
import re
import struct
from collections import Counter

import pytest

from fixtures import damage, srp
from fixtures.capture import lab, truth
from fixtures.dialogue import CLIENT, FABRICS, MS, SECOND, SERVER, Infiniband, Roce
from fixtures.samples import SAMPLES, sample
from fixtures.srp import Srp
from fixtures.storage import BASE, cdb10, content, descriptor_sense, fixed_sense
from tests.rows import pick
from tests.screen import opened, rows
from tests.support import analyse

TAKES = ["srp-roce", "srp-roce-indirect", "fault-srp-abort", "fault-srp-disconnected"]
FUNCTIONS = ("ABORT_TASK", "LOGICAL_UNIT_RESET")
READ = 0x88


def channel(**options):
    return Srp(Roce(port=5555)).open(**options)


def logged(name, host, pattern):
    return re.search(pattern, "\n".join(truth(name)["kernel_log"][host]))[1]


@pytest.mark.parametrize("name", TAKES)
@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_kernels_command_counts(name, form):
    calls = analyse(form(lab(name))).calls
    assert {call["protocol"] for call in calls} == {"srp"}
    names = Counter(call["operation"] for call in calls if call["operation"] not in FUNCTIONS)
    assert names == truth(name)["scsi_commands"]


@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_labs_writes_and_its_read_past_the_end(form):
    result = analyse(form(lab("srp-roce")))
    writes = [call for call in result.calls if call["operation"] == "WRITE_10"]
    assert sum(call["data_bytes"] for call in writes) == 131_072 + 4 * 4096
    assert pick(writes[-4:], "descriptor", "offset", "inline_bytes", "chunks") == [
        ("immediate", 4096 * block, 4096, []) for block in range(100, 104)
    ]
    assert {call["descriptor"] for call in writes[:-4]} == {"direct"}
    (failed,) = [call for call in result.calls if call["lba"] == 0x7FFF_FFFF]
    sense = bytes.fromhex(truth("srp-roce")["output"].split()[1])
    assert (failed["status"], failed["data_bytes"]) == ("CHECK_CONDITION", 0)
    assert pick([failed["sense"]], "key", "asc", "ascq") == [("ILLEGAL_REQUEST", *sense[12:14])]
    assert result.alarms == []


def test_the_labs_indirect_descriptors_under_one_key():
    result = analyse(lab("srp-roce-indirect"))
    indirect = [call for call in result.calls if call["descriptor"] == "indirect"]
    assert {call["operation"] for call in indirect} == {"READ_10", "WRITE_10"}
    assert all(call["chunks"][0]["moved"] == call["blocks"] * 512 for call in indirect)
    assert {(call["missing_bytes"], len(call["problems"])) for call in result.calls} == {(0, 0)}
    assert result.connections[0]["credits"]["peak"] == 16  # fio's depth
    assert result.alarms == []


def test_the_login_is_what_the_target_logged():
    (connection,) = analyse(lab("srp-roce")).connections
    login = connection["srp"]
    for key, field in (("initiator_port", "i_port_id"), ("target_port", "t_port_id")):
        name = logged("srp-roce", "server", rf"{field} ([\w:]+)")
        assert login[key].replace(":", "") == name.replace(":", "")
    assert login["max_initiator_iu_bytes"] >= int(logged("srp-roce", "server", r"it_iu_len (\d+)"))
    assert login["immediate_data"] is True
    assert login["request_limit"] == connection["credits"]["granted"] == 128  # MAX_SRPT_RQ_SIZE


def test_the_labs_abort_names_the_tag_that_the_kernel_logged():
    calls = analyse(lab("fault-srp-abort")).calls
    slowest = max(calls, key=lambda call: call["latency_ns"])
    tag = logged("fault-srp-abort", "client", r"abort for tag (\w+)")
    assert (slowest["operation"], int(slowest["id"], 16)) == ("WRITE_10", int(tag, 16))
    assert [call["operation"] for call in calls if call["operation"] in FUNCTIONS] == [*FUNCTIONS]


def test_the_plain_cms_login_names_the_connection_before_any_command():
    link = Srp(Infiniband()).open(limit=31, packed=False).link
    (connection,) = analyse(link.frames).connections
    assert pick([connection["srp"]], "target_port", "request_limit") == [
        ("0000000000000002:0002c90300000002", 31)
    ]


@pytest.mark.parametrize("fabric", FABRICS)
def test_every_kind_of_descriptor_on_every_fabric(fabric):
    result = analyse(srp.srp_tour(FABRICS[fabric]()))
    assert pick(result.calls[:5], "descriptor", "offset", "data_bytes") == [
        (form, 8192 * n, 8192) for n, form in enumerate(["immediate", "direct", *["indirect"] * 3])
    ]
    assert pick(result.calls[5:], "operation", "data_bytes") == [("READ_16", 4096)] * 10
    assert {(c["status"], c["missing_bytes"], c["lun"]) for c in result.calls} == {("GOOD", 0, 1)}
    assert result.alarms == []


def test_a_table_whose_fetch_was_cut_off_blames_nobody():
    link = channel().link
    Srp(link).read(2, 0, content(16384), count=32, listed=1)
    result = analyse(damage.snapped(link.frames, 400))
    assert (pick(result.calls, "status", "data_bytes"), result.alarms) == ([("GOOD", 16384)], [])


def test_a_transfer_outside_the_descriptors_is_a_violation():
    target = channel()
    (key, _, address), _ = target.submit(1, READ, 0, 1024, count=2)
    target.link.write(SERVER, key, address, bytes(2048))
    target.respond(1)
    assert analyse(target.link.frames).finding("protocol-violation")["side"] == "server"


@pytest.mark.parametrize(("size", "sides"), [(8192, []), (8704, ["client"])])
def test_a_command_above_the_logins_size_is_a_violation(size, sides):
    target = channel()
    target.write_immediately(1, 0, content(size))
    assert [alarm["side"] for alarm in analyse(target.link.frames).alarms] == sides


def test_a_long_cdb_moves_the_descriptor():
    target = channel()
    target.command(1, b"\x7f".ljust(32, b"\1"), 1, srp.direct(0x55, 512))
    target.link.write(SERVER, 0x55, BASE, bytes(512))
    target.respond(1)
    (call,) = analyse(target.link.frames).calls
    assert (call["operation"], call["chunks"][0]["moved"]) == ("VARIABLE_LENGTH", 512)


def test_a_short_read_counts_what_was_moved():
    target = channel()
    ((key, _, address),) = target.submit(1, READ, 0, 2048)
    target.link.write(SERVER, key, address, bytes(512))
    target.respond(1, short=1536)
    assert pick(analyse(target.link.frames).calls, "data_bytes", "missing_bytes") == [(512, 0)]


@pytest.mark.parametrize("sense", [fixed_sense, descriptor_sense])
@pytest.mark.parametrize("code", [None, 0])
def test_sense_data_follows_any_response_data(sense, code):
    target = channel()
    target.submit(1, READ, 0, 512)
    target.respond(1, 2, sense(3, 0x1100), code)
    (call,) = analyse(target.link.frames).calls
    assert pick([call["sense"]], "key", "asc") == [("MEDIUM_ERROR", 0x11)]


@pytest.mark.parametrize(
    ("function", "code", "status", "states"),
    [
        (0x01, 0, "FUNCTION_COMPLETE", ["abandoned", "pending", "pending"]),
        (0x08, 0, "FUNCTION_COMPLETE", ["abandoned", "abandoned", "pending"]),
        (0x40, 0, "FUNCTION_COMPLETE", ["pending"] * 3),
        (0x08, 5, "FUNCTION_FAILED", ["pending"] * 3),
    ],
)
def test_task_management_ends_only_the_tasks_that_it_names(function, code, status, states):
    target = channel()
    for tag, lun in ((1, srp.LUN), (2, srp.LUN), (3, bytes(8))):
        target.submit(tag, READ, 0, 512, lun=lun)
    target.manage(0x8000_0001, function, task=1)
    target.respond(0x8000_0001, code=code)
    *tasks, managing = analyse(target.link.frames).calls
    assert ([task["state"] for task in tasks], managing["status"]) == (states, status)


def test_the_targets_own_requests_are_calls_and_give_credits():
    target = channel(limit=1)
    target.short(SERVER, 0x81, 1, word=3)
    target.short(CLIENT, 0x41, 1)
    sense = fixed_sense(6, 0x3F0E)
    target.short(SERVER, 0x82, 2, 4, struct.pack(">4x8sI4x", srp.LUN, len(sense)) + sense)
    target.short(CLIENT, 0x42, 2)
    target.read(1, 0, content(512))
    result = analyse(target.link.frames)
    assert pick(result.calls, "operation", "status") == [
        ("CRED_REQ", "SUCCESS"),
        ("AER_REQ", "SUCCESS"),
        ("READ_16", "GOOD"),
    ]
    assert result.calls[1]["sense"]["key"] == "UNIT_ATTENTION"
    assert (result.connections[0]["credits"]["granted"], result.alarms) == (8, [])


def test_a_limit_that_the_target_lowers_is_unknown():
    """The delta is signed, as Linux's ib_srp reads it."""
    target = channel(limit=8)
    target.short(SERVER, 0x81, 1, word=-2 % 2**32)
    target.short(CLIENT, 0x41, 1)
    target.read(1, 0, content(512))
    result = analyse(target.link.frames)
    assert (result.connections[0]["credits"]["granted"], result.alarms) == (None, [])


def test_the_initiators_logout_is_a_step_and_no_fault():
    target = channel()
    target.read(1, 0, content(512))
    target.short(CLIENT, 0x03, 2)
    target.link.disconnect()
    result = analyse(target.link.frames)
    assert (len(result.calls), result.alarms) == (1, [])
    assert "SRP_I_LOGOUT" in [step.name for step in result.facts.connections[1].steps]


def burst(commands, wait_ns, limit=4):
    target = channel(limit=limit)
    for tag in range(commands):
        target.command(tag, cdb10(0x35, 0, 0))
    target.link.wire.wait(wait_ns)
    for tag in range(commands):
        target.respond(tag)
    return target.link.frames


@pytest.mark.parametrize(
    ("frames", "sides"),
    [
        (burst(5, 5 * MS), ["client"]),
        (burst(4, 5 * MS), []),
        (burst(5, 0), []),  # the sniffer may have stamped a grant late
        (damage.without_handshake(burst(5, 5 * MS)), []),
    ],
)
def test_a_request_without_a_credit(frames, sides):
    assert [alarm["side"] for alarm in analyse(frames).alarms] == sides


@pytest.mark.parametrize(("commands", "stalls"), [(4, 1), (3, 1), (2, 0)])
def test_the_limit_is_reached_with_one_credit_left_for_task_management(commands, stalls):
    connection = analyse(burst(commands, 2 * SECOND)).facts.connections[1]
    assert len(connection.credits.stalls) == stalls


OTHERS = [name for name in SAMPLES if "srp" not in name and not name.startswith("nfs-")]


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_it_claims_no_other_traffic(name):
    whole = sample(name)
    late = whole[len(whole) // 4 :]
    for frames in (whole, late, damage.snapped(late, 96)):
        assert "srp" not in [connection["protocol"] for connection in analyse(frames).connections]


@pytest.mark.parametrize("size", [16, 36, 48, 64])
def test_it_claims_no_private_protocol_that_numbers_its_messages(size):
    link, chance = Roce(port=7471), random.Random(size)
    link.connect(chance.randbytes(56))
    for kind in (1, 2, 2, 2, 2, 3):
        link.send(CLIENT, kind.to_bytes(4, "little").ljust(size, b"\0"))
        link.send(SERVER, chance.randbytes(size))
    assert analyse(link.frames).connections[0]["protocol"] == "unknown"


def test_a_rejected_login_gives_the_reasons_that_the_kernel_logged():
    (alarm,) = analyse(lab("fault-srp-refused")).alarms
    log = "\n".join(truth("fault-srp-refused")["kernel_log"]["client"])
    assert (alarm["code"], alarm["side"]) == ("connect-refused", "server")
    assert re.findall(r"reason 0x\w+", alarm["summary"]) == re.findall(r"reason 0x\w+", log) != []
    assert "ioc_guid" in alarm["next_check"] and "access list" in alarm["next_check"]


def test_a_login_rejected_over_iwarp():
    link = FABRICS["iwarp"](port=5555)
    link.connect(srp.login_request(), reject=True, answer=srp.login_rejection(0x10002))
    assert "IU length is too large" in analyse(link.frames).finding("connect-refused")["summary"]


def test_the_labs_frozen_store_is_a_slow_server_and_its_late_abort_no_error():
    (alarm,) = analyse(lab("fault-srp-abort")).alarms
    assert (alarm["code"], alarm["side"]) == ("slow-server", "server")
    assert "backing store" in alarm["next_check"]


@pytest.mark.parametrize(
    ("answer", "codes"),
    [
        ({"status": 2, "sense": fixed_sense(3, 0x1100)}, ["service-error"]),
        ({"status": 2, "sense": fixed_sense(6, 0x2900)}, []),
        ({"code": 2}, ["service-error"]),
    ],
)
def test_the_answers_that_are_faults(answer, codes):
    target = channel()
    target.submit(1, READ, 0, 512)
    target.respond(1, **answer)
    assert [alarm["code"] for alarm in analyse(target.link.frames).alarms] == codes


@pytest.mark.parametrize(("reason", "codes"), [(6, ["service-error"]), (1, [])])
def test_a_targets_logout_is_a_fault_unless_it_is_routine(reason, codes):
    target = channel()
    target.short(SERVER, 0x80, 0, word=reason)
    target.link.disconnect(SERVER)
    assert [alarm["code"] for alarm in analyse(target.link.frames).alarms] == codes


def test_a_lowered_limit_is_shown_with_its_sign():
    target = channel(limit=8)
    target.short(SERVER, 0x81, 1, word=-2 % 2**32)
    target.short(CLIENT, 0x41, 1)
    assert rows(opened(target.link.frames), "Calls", filter='any ~ "limit delta: -2"')


def test_a_table_that_lists_itself_is_fetched_twice_before_its_command():
    target, table = channel(), srp.direct(7, 16) + srp.direct(8, 496)
    for _ in range(2):
        target.link.read(SERVER, 7, BASE, table)
    target.command(1, cdb10(0x2A, 0, 1), 0x20, srp.direct(7, len(table)) + (512).to_bytes(4))
    target.respond(1)
    assert pick(analyse(target.link.frames).calls, "operation", "status") == [("WRITE_10", "GOOD")]
