"""Whatever a sniffer makes of the wire, the answer is true or is that the capture cannot tell."""

import pytest

from fixtures import hardware
from tests import sniffed
from tests.sniffed import SERVER, family, seen_as, told, wrong_claims


@pytest.mark.sampled(4)
@pytest.mark.parametrize("seed", range(40))
def test_healthy_traffic_raises_no_alarm(seed):
    tried, wrong = sniffed.healthy(seed)
    assert not wrong, tried


@pytest.mark.sampled(4)
@pytest.mark.parametrize("seed", range(40))
def test_a_fault_is_given_no_other_cause(seed):
    tried, wrong = sniffed.faulty(seed)
    assert not wrong, tried


@pytest.mark.sampled(4)
@pytest.mark.parametrize("seed", range(40))
def test_with_its_evidence_intact_the_cause_leads(seed):
    tried, wrong = sniffed.intact(seed)
    assert not wrong, tried


@pytest.mark.slow
@pytest.mark.parametrize(
    ("form", "name", "seed"),
    [
        ("faster+crowd:20+bursts:90", "nfs3-roce", 1),
        ("crowd:50+loss:20", "nfs3-roce", 2),
        ("crowd:20+bond", "nfs3-roce", 1),
        ("repeat:30+bursts:90", "nvme-roce", 1),
        ("faster+batches:500", "load-small-io", 1),
        ("coarse:1000", "load-small-io", 1),
        ("crowd:50+batches:500", "nfs4.1-roce-callback", 23),
        ("crowd:50+bond:2+snap:96", "nfs4.1-roce-callback", 119),
        ("coalesce+crowd:16+mirror:200+batches:500", "nfs3-roce", 57),
        ("coalesce+crowd:13+bond:4+one-way-qps", "nvme-roce", 27),
        ("repeat:3+coalesce:4+bursts:50+batches:100", "nfs3-roce", 447310560),
        ("coalesce:8+batches:100", "nfs4.2-roce", 447310651),
        ("crowd:8+zero-id:1+mirror:2+loss:50+bursts:50", "srp-roce-indirect", 447310675),
        ("crowd:10+bursts:20+batches:100", "srp-roce", 447311013),
        ("loss:1+bursts:90+batches:10", "nfs4.1-roce-callback", 89590052),
        ("crowd:16+bond:4+slice:50+batches:100+snap:128", "nfs3-roce", 658057800),
        ("faster:10+zero-id:1+bursts:20+batches:1", "nfs4.1-roce-callback", 658057935),
        ("crowd:8+one-way-qps:50+batches:500", "srp-roce-indirect", 658058635),
        ("coalesce:4+crowd:15+sample:2+batches:10+coarse:10", "nfs4.2-roce", 658058682),
        ("crowd:20+loss:50+batches:100+mirror:2+zero-id:1", "nfs4.1-roce-callback", 1126),
        ("repeat:30+some-qps:50+loss:20", "nfs4.1-roce-callback", 14678333),
        ("repeat:30+crowd:3+one-way-qps:50+loss:20", "nfs4.1-roce-callback", 9042),
        ("crowd:3+some-qps:50+coarse:1000", "nfs4.1-roce-callback", 2361),  # a recall spans a tick
        ("repeat:3+coalesce:4+crowd:10+batches:100+coarse:1000", "nfs4.1-roce-callback", 2261),
    ],
)
def test_healthy_traffic_in_a_poor_capture_is_unknown(form, name, seed):
    result = seen_as(name, form, seed)
    assert (told(result.alarms), result.document["verdict"]) == ([], "unknown")


@pytest.mark.parametrize(
    ("form", "name", "seed"),
    [
        ("bond", "fault-outage", 11),
        ("crowd:10+bursts:90", "fault-mtu", 2),
        ("crowd:20+loss:5", "fault-mtu", 795117611),  # the first Read request is missed
        ("faster:100+crowd:50+bursts:20", "fault-iser-refused", 996819549),  # the only reply is
        ("faster:10+loss:50", "fault-iser-refused", 190488230),  # and only its ACK is seen
        ("crowd:8+zero-id:1+coalesce:8+loss:5", "fault-iser-refused", 736965239),  # or not that
        ("faster:100+crowd:3+batches:1", "fault-iser-refused", 996819892),  # DREQ overtakes a call
        ("faster:100+crowd:14+loss:20+coarse:1000", "fault-iser-slow", 996819412),
        ("one-way-qps:50+bursts:50+coarse:10", "fault-stale-handle", 996819751),
        ("crowd:3+some-qps:50+bursts:90", "fault-garbage-args", 996819400),
        ("crowd:20+zero-id:1+one-way-qps:50+loss:1", "fault-garbage-args", 190488285),
        ("bond:2", "fault-outage", 6044),  # only the server's half of two handshakes is seen
        ("faster:10+bursts:50", "fault-mtu", 6183),  # the server's repeated Reads are missed
        ("coalesce:4+crowd:20+mirror:200+sample:100", "fault-bad-rkey", 6164),  # three CM messages
        ("loss:5", "fault-iser-refused", 757094495),  # the only reply is missed, near the end
        ("loss:50", "fault-nvme-refused", 757094201),
        ("mirror:2+sample:10", "fault-rnr", 757094764),  # two packets, with a hole between them
        ("one-way-qps:50", "fault-tcp-fallback", 757094961),  # both REJs take another link
        ("snap:96", "fault-iser-refused", 1),  # nothing says what the connection carries
        ("snap:96", "fault-iser-slow", 1),
        ("snap:96", "fault-stale-handle", 1),
        ("some-qps:50", "fault-credits", 996819271),  # only portmap and MOUNT are left
        ("mirror:2+sample:10", "fault-rnr", 996819407),  # three packets are
        ("bond:4+loss:50", "fault-credits", 354108157),  # two replies of mountd are
        ("zero-id:1+sample:2", "fault-iser-refused", 354108855),  # the reply finds no connection
        ("crowd:3+mirror:2+bursts:90+snap:256", "fault-iser-refused", 354108885),
        ("zero-id:1+bond:4+sample:2+loss:50", "fault-mtu", 354108657),  # only the server's Reads
        ("coalesce:8+crowd:3+one-way-qps:50+batches:10", "fault-outage", 354108684),  # reply first
        ("coalesce:8+crowd:8+one-way-qps:50+batches:500+coarse:1", "fault-loss", 354108517),
        ("crowd:20+mirror:2+bursts:50", "fault-mtu", 258122504),  # the server's resends are lost
        ("crowd:3+bursts:20+coarse:10", "fault-stale-handle", 258122549),  # a call is left alone
        ("crowd:20+bursts:50+coarse:10", "fault-nvme-refused", 463729144),  # a reply and a close
        ("faster:10+mirror:200+bursts:20+coarse:10", "fault-stale-handle", 757094934),  # on TCP
        ("crowd:20+sample:2+bursts:20+snap:96", "fault-cm-unanswered", 354574192),  # a lone REJ
        ("faster:100+crowd:8+mirror:2+batches:100", "fault-loss", 354574730),  # DREQ comes early
    ],
)
def test_a_fault_in_a_poor_capture_is_not_mistaken(form, name, seed):
    result = seen_as(name, form, seed)
    assert told(wrong_claims(name, result)) == []
    assert result.document["verdict"] != "healthy"


@pytest.mark.slow
def test_copies_far_behind_a_long_transfer_are_no_resends():
    assert seen_as("fault-iser-slow", "crowd:14+mirror:200", 5025).codes == [
        "slow-server",
        "capture-duplicates",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed", [89590042, 953648541, 953648835, 725814788, 725815173, 725815301, 725815303]
)
def test_healthy_traffic_in_rare_forms_raises_no_alarm(seed):
    """Late copies, slices through parallel connections, and returns that are missed or cut."""
    tried, wrong = sniffed.healthy(seed)
    assert not wrong, tried


def test_a_snap_length_that_keeps_the_statuses_leaves_a_capture_healthy():
    assert seen_as("nfs3-roce", "snap:400", 1).document["verdict"] == "healthy"


def shows_loss(packets):
    """Whether a sequence NAK is left, or a QP's request twice."""
    requests = set()
    for each in packets:
        if each.opcode == hardware.ACK and each.data[each.bth + 12] == 0x60:
            return True
        if each.reliable and each.opcode < hardware.READ_FIRST:
            request = (each.flow, each.data[each.bth + 9 : each.bth + 12])
            if request in requests:
                return True
            requests.add(request)
    return False


@pytest.mark.sampled(6)
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", ["crowd:8+bursts:90", "crowd:8+sample:10", "crowd:4+loss:70"])
@pytest.mark.parametrize("name", ["fault-loss", "fault-mtu", "fault-outage"])
def test_a_nak_or_a_resend_that_survives_is_found(name, form, seed):
    left = hardware.transform(sniffed.packets(name), form, seed)
    codes = {each["code"] for each in family(sniffed.judged(left).alarms)}
    assert codes & {"mtu-mismatch", *sniffed.RESENDS} or not shows_loss(left)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["fault-rnr", "fault-bad-rkey", "fault-no-listener"])
def test_so_is_a_refusal(name, seed):
    codes = seen_as(name, "crowd:50+loss:70", seed).codes
    assert next(iter(sniffed.FAULTS[name])) in codes


@pytest.mark.slow
@pytest.mark.parametrize("form", ["zero-id", "coalesce+loss:5", "bursts:50"])
@pytest.mark.parametrize("name", ["fault-mtu", "fault-outage"])
def test_one_faulty_client_among_hundreds(name, form):
    faulty = sniffed.packets(name)
    crowd = hardware.transform(sniffed.packets("nfs4.1-roce-callback"), "crowd:200", 1)
    delay = faulty[0].micros - crowd[0].micros
    own = bytes([192, 0, 2, 1])
    others = [
        each._replace(micros=each.micros + delay) for each in crowd if own not in each.data[:42]
    ]
    wire = sorted(faulty + others, key=lambda each: each.micros)
    result = sniffed.judged(hardware.transform(wire, form, 1))
    assert told(wrong_claims(name, result)) == []
    assert {each["affected"]["clients"] for each in result.alarms} == {1}
    assert all(each["subject"].startswith(f"192.0.2.1 → {SERVER}") for each in result.alarms)
    assert "other clients" in result.alarms[0]["summary"]
