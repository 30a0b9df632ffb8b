"""Each rule about NFS state: a dialogue that raises it, and near misses that do not."""

import pytest

from fixtures import rpc, state
from fixtures.capture import lab
from fixtures.dialogue import CLIENT, SERVER, Roce, Tcp, Wire
from fixtures.rpc import opaque, u32, u64
from fixtures.state import FILE, OTHER, ROOT, Mount, Op, holding, putfh
from tests import tshark
from tests.support import analyse

FAULTS, HARMLESS = {}, {}


def fault(code, *words, side=...):
    """The one alarm that the dialogue must raise, and words that its incident must hold."""

    def register(build):
        FAULTS[build.__name__] = (build, code, words, side)
        return build

    return register


def harmless(*codes):
    """It raises no alarm, and of the codes about state, these."""

    def register(build):
        HARMLESS[build.__name__] = (build, set(codes))
        return build

    return register


def family(finding):
    yield finding
    for each in finding["consequences"]:
        yield from family(each)


def restart(mount, *reclaims):
    mount.reconnect()
    mount.forgotten()
    mount.introduce(boot=2)
    for op in reclaims:
        mount.call(putfh(), op)
    mount.call(state.reclaim_complete())
    return mount


# Errors that a working client does not get.


@fault("service-error", "NFS4ERR_SEQ_MISORDERED 40 times", "afresh")
def storm_on_slots_never_seen():
    mount = holding()
    for slot in range(1, 41):
        mount.bare(mount.slot(1, slot).fails(state.SEQ_MISORDERED), putfh(), state.delegreturn(3))
    return mount


@harmless()
def one_misordered_slot():
    mount = holding()
    mount.bare(mount.slot(1, 5).fails(state.SEQ_MISORDERED), putfh(), state.getattr_())
    return mount


@fault("service-error", "NFS4ERR_OLD_STATEID 40 times")
def storm_of_an_error_that_is_routine_alone():
    mount = holding()
    for _ in range(40):
        mount.call(putfh(), state.close(1).fails(state.OLD_STATEID))
    return mount


@harmless()
def many_failed_lookups():
    mount = holding()
    for number in range(300):
        mount.call(putfh(ROOT), state.lookup(b"lib%d" % number).fails(state.NOENT))
    return mount


@fault("service-error", "NFS4ERR_BAD_SEQID", "presents as new")
def known_lock_owner_presented_as_new():
    mount = holding(minor=0)
    mount.call(putfh(), state.unlock(2))
    mount.call(putfh(), state.lock(1, 2, seqid=2, clientid=mount.clientid).fails(state.BAD_SEQID))
    return mount


def refused(op, status, count=1):
    mount = holding()
    for _ in range(count):
        mount.call(putfh(), op.fails(status))
        mount.wait(1)
    return mount


@fault("service-error", "turned read-only", "NFS4ERR_ROFS", "WRITE of jobs.db", side="server")
def write_to_a_file_system_that_has_turned_read_only():
    return refused(state.write(1), state.ROFS)


@fault("service-error", "data may be lost", "COMMIT of jobs.db")
def commit_that_is_denied():
    return refused(state.commit(), state.ACCESS)


@fault("service-error", "WRITE of jobs.db", "NFS4ERR_ACCESS once")
def write_that_is_denied_after_a_lookup_was():
    mount = refused(state.lookup(b"private"), state.ACCESS)
    mount.call(putfh(), state.write(1).fails(state.ACCESS))
    return mount


@harmless()
def open_for_writing_on_an_export_that_is_read_only():
    return refused(state.open_(u32(0) + opaque(b"new"), 5), state.ROFS, 5)


@fault("service-error", "denies the client its export")
def attributes_that_are_denied():
    return refused(state.getattr_(), state.ACCESS, 3)


@harmless()
def lookups_that_are_denied():
    return refused(state.lookup(b"private"), state.ACCESS, 40)


@fault("service-error", "cannot go on with a listing", "BAD_COOKIE 3 times", side="server")
def listing_that_keeps_failing():
    return refused(state.readdir(5, []), state.BAD_COOKIE, 3)


@harmless()
def listing_of_a_directory_that_changed():
    return refused(state.readdir(5, []), state.BAD_COOKIE)


def owner_unknown(count):
    mount = holding()
    for _ in range(count):
        mount.call(putfh(), state.truncate(1).fails(state.BADOWNER, u32(0)))
    return mount


@fault("service-error", "NFSv4 domains", side=None)
def owner_that_cannot_be_mapped():
    return owner_unknown(3)


@harmless()
def owner_that_is_tried_by_number_first():
    return owner_unknown(1)


def context_refused(count, recovers):
    mount = holding(minor=0, tcp=True)
    for _ in range(count):
        mount.send(SERVER, u32(mount.ask(putfh(), state.getattr_()), 1, 1, 1, 13))
        mount.wait(1)
    if recovers:
        mount.call(putfh(), state.getattr_())
    return mount


@fault("rpc-rejected", "RPCSEC_GSS_CREDPROBLEM", "Kerberos")
def context_that_is_never_accepted():
    return context_refused(5, recovers=False)


@harmless()
def context_that_is_renewed():
    return context_refused(5, recovers=True)


@harmless()
def context_that_expires_as_the_capture_ends():
    return context_refused(1, recovers=False)


@fault("service-error", "BAD_STATEID 40 times", "same TEST_STATEID 40 times")
def stateid_that_is_bad_in_a_read_and_good_in_a_test():
    mount = holding(lock_too=False)
    for _ in range(40):
        mount.call(putfh(), state.read(1).fails(state.BAD_STATEID))
        mount.call(state.check_stateid(1, 0))
    return mount


@fault("service-error", "BADSESSION", "same CREATE_SESSION")
def session_that_is_forgotten_at_once():
    mount = holding()
    for _ in range(20):
        mount.bare(mount.slot().fails(state.BADSESSION), putfh(), state.getattr_())
        mount.session, mount.sequence = u64(mount.clientid, mount.xid), 0
        mount.bare(mount.create_session())
    return mount


# State used where it does not belong.


@fault("state-misused", "sequence ID 9 in CLOSE, where 2 was next", side="client")
def owner_skips_a_number():
    mount = holding(minor=0)
    mount.call(putfh(), state.close(1, seqid=9).fails(state.BAD_SEQID))
    return mount


@fault("state-misused", "sequence ID 50 on slot 0, where 4 was next", side="client")
def slot_skips_numbers():
    mount = holding()
    mount.bare(mount.slot(50).fails(state.SEQ_MISORDERED), putfh(), state.getattr_())
    return mount


@fault("state-misused", "slot 20, where the highest allowed was 7")
def slot_out_of_range():
    mount = holding()
    mount.bare(mount.slot(1, 20).fails(state.BADSLOT), putfh(), state.getattr_())
    return mount


@fault("state-misused", "on slot 0 again, for another request")
def slot_reused_for_another_request():
    mount = holding()
    mount.call(putfh(), state.getattr_())
    xid = mount.ask(mount.slot(mount.sequence), putfh(), state.read(1))
    mount.answer(xid, [mount.slot(mount.sequence), putfh(), state.getattr_()])
    return mount


@fault("state-misused", "OPEN for secret", "another file, jobs.db", "accepted")
def claim_with_another_files_delegation():
    mount = holding(delegation=3)
    mount.call(*state.by_name(b"secret", OTHER, 4))
    mount.call(*state.by_name(b"secret", OTHER, 4, claim=3))
    return mount


@harmless()
def claim_with_its_own_delegation():
    mount = holding(delegation=3)
    mount.call(*state.by_name(b"jobs.db", FILE, 1, claim=3))
    return mount


@harmless()
def write_to_a_data_servers_handle_whose_layout_is_unseen():
    mount = holding()
    mount.call(putfh(OTHER), state.write(1))
    return mount


@fault("state-misused", "READ for jobs.db", "after its DELEGRETURN", "BAD_STATEID")
def read_after_the_return():
    mount = holding(delegation=3)
    mount.call(putfh(), state.delegreturn(3))
    mount.call(putfh(), state.read(3).fails(state.BAD_STATEID))
    return mount


@harmless()
def read_that_crosses_the_return():
    mount = holding(delegation=3)
    ops = [mount.slot(1, 1), putfh(), state.read(3).fails(state.BAD_STATEID)]
    xid = mount.ask(*ops)
    mount.call(putfh(), state.delegreturn(3))
    mount.answer(xid, ops)
    return mount


@harmless()
def stateids_whose_grant_is_unseen():
    mount = Mount().introduce()
    for op in (state.read(8), state.unlock(9), state.close(8), state.delegreturn(10)):
        mount.call(putfh(), op)
    return mount


@harmless()
def stateid_that_is_issued_again():
    mount = holding(lock_too=False)
    mount.call(putfh(), state.close(1))
    mount.call(*state.by_name(b"next", OTHER, 1))
    mount.call(putfh(OTHER), state.read(1))
    return mount


# Locks.


def contend(seconds, wait=True, tries=3):
    holder = holding()
    waiter = holding(holder.wire, lock_too=False, host=3, tcp=True)
    asked = state.lock(1, 2, b"other", wait=wait)
    for _ in range(tries):
        waiter.call(putfh(), asked.fails(state.DENIED, state.held_by(holder.clientid)))
        holder.call(putfh(), state.write(2))
        waiter.wait(seconds / tries)
    holder.call(putfh(), state.unlock(2))
    waiter.call(putfh(), asked)
    return waiter


@fault("lock-conflict", "192.0.2.3 waited 12", "jobs.db", "client 192.0.2.1", "let go after 12")
def long_wait_for_a_lock():
    return contend(12)


@harmless("lock-conflict")
def brief_wait_for_a_lock():
    return contend(0.5)


@harmless()
def one_try_at_a_lock_and_another_later():
    return contend(60, wait=False, tries=1)


@fault("lock-conflict", "does not show which client holds it")
def wait_for_a_lock_whose_holder_is_unseen():
    mount = holding(lock_too=False)
    for _ in range(4):
        mount.call(putfh(), state.lock(1, 2).fails(state.DENIED, state.held_by(99)))
        mount.wait(4)
    return mount


def contend_in_version_3(seconds):
    holder = Mount(tcp=True)
    waiter = Mount(holder.wire, host=3, tcp=True)
    holder.nlm(2, 0, svid=41)
    waiter.nlm(2, 3)
    waiter.wait(seconds)
    holder.nlm(4, 0, svid=41)
    waiter.nlm(5, 0, side=SERVER)
    return waiter


@fault("lock-conflict", "192.0.2.3 waited 20", 'client 192.0.2.1 ("process 41")')
def long_wait_in_nlm():
    return contend_in_version_3(20)


@harmless("lock-conflict")
def brief_wait_in_nlm():
    return contend_in_version_3(0.2)


def contend_by_messages(seconds, replies=True):
    holder = Mount(tcp=True)
    waiter = Mount(holder.wire, host=3, tcp=True)
    to_holder, to_waiter = (Mount(holder.wire, host=2, server=n, tcp=True) for n in (1, 3))
    holder.nlm_by_message(to_holder, 2, 0, 41, replies)
    waiter.nlm_by_message(to_waiter, 2, 3, 1, replies)
    waiter.wait(seconds)
    holder.nlm_by_message(to_holder, 4, 0, 41, replies)
    to_waiter.nlm_by_message(waiter, 5, 0, 1, replies)
    waiter.wait(30)
    holder.plain(state.NLM, 4, 0, b"", b"")
    return waiter


@fault("lock-conflict", "192.0.2.3 waited 20", 'client 192.0.2.1 ("process 41")')
def long_wait_by_nlm_messages():
    return contend_by_messages(20)


@fault("lock-conflict", "192.0.2.3 waited 20", 'client 192.0.2.1 ("process 41")')
def long_wait_by_nlm_messages_without_replies():
    return contend_by_messages(20, replies=False)


@harmless("lock-conflict")
def brief_wait_by_nlm_messages_without_replies():
    return contend_by_messages(0.2, replies=False)


def give_up_in_version_3(seconds):
    holder = Mount(tcp=True)
    waiter = Mount(holder.wire, host=3, tcp=True)
    holder.nlm(2, 0, svid=41)
    waiter.nlm(2, 3)
    waiter.wait(seconds)
    waiter.nlm(3, 0)
    waiter.wait(60)
    holder.nlm(4, 0, svid=41)
    return waiter


@fault("lock-conflict", "192.0.2.3 waited 20")
def long_wait_that_is_cancelled():
    return give_up_in_version_3(20)


@harmless("lock-conflict")
def brief_wait_that_is_cancelled():
    return give_up_in_version_3(0.2)


def wait_after(first):
    waiter = Mount(first.wire, host=3, tcp=True)
    waiter.nlm(2, 3)
    waiter.wait(20)
    waiter.nlm(5, 0, side=SERVER)
    return waiter


@fault("lock-conflict", "does not show which client holds it")
def wait_after_the_known_holder_restarted():
    first = Mount(tcp=True)
    first.nlm(2, 0, svid=41)
    first.plain(100024, 1, 6, opaque(b"host") + u32(5), b"")
    return wait_after(first)


@fault("lock-conflict", 'client 192.0.2.4 ("process 44")')
def wait_after_a_lock_changed_hands_without_its_unlock():
    first = Mount(tcp=True)
    first.nlm(2, 0, svid=41)
    Mount(first.wire, host=4, tcp=True).nlm(2, 0, svid=44)
    return wait_after(first)


# Recalls.


def recall(seconds, seen=True):
    holder = holding(lock_too=False, delegation=3)
    waiter = Mount(holder.wire, host=3).introduce()
    here, asked, got = state.by_name(b"jobs.db", FILE, 1)
    waiter.call(here, asked.fails(state.DELAY), got)
    if seen:
        holder.call_back(state.cb_recall(3))
    for _ in range(4):
        waiter.wait(seconds / 4)
        waiter.call(here, asked.fails(state.DELAY), got)
    holder.call(putfh(), state.delegreturn(3))
    waiter.call(here, asked, got)
    return waiter


@fault(
    "delegation-conflict",
    "from 192.0.2.3",
    "client 192.0.2.1",
    "returned it after 8",
    side="client",
)
def long_recall():
    return recall(8)


@fault("delegation-conflict", "client 192.0.2.1 held a delegation", "no recall")
def recall_that_is_not_seen():
    return recall(8, seen=False)


@harmless("delegation-conflict")
def brief_recall():
    return recall(0.1)


@fault("delegation-conflict", "WRITE", "waited 6", "client 192.0.2.1")
def recall_while_the_server_keeps_the_call():
    holder = holding(lock_too=False, delegation=3)
    waiter = Mount(holder.wire, host=3).introduce()
    xid = waiter.ask(*(ops := [waiter.slot(), putfh(), state.write(9)]))
    holder.call_back(state.cb_recall(3))
    holder.wait(6)
    holder.call(putfh(), state.delegreturn(3))
    waiter.answer(xid, ops)
    return waiter


@fault("service-error", "NFS4ERR_DELAY")
def delay_beside_the_recall_of_another_file():
    holder = holding(lock_too=False, delegation=3)
    waiter = Mount(holder.wire, host=3).introduce()
    holder.call_back(state.cb_recall(3))
    for _ in range(4):
        waiter.call(putfh(OTHER), state.read(9).fails(state.DELAY))
        waiter.wait(1)
    holder.call(putfh(), state.delegreturn(3))
    return waiter


@fault("delegation-conflict", "kept the delegation of jobs.db for at least 30")
def delegation_that_is_never_returned():
    mount = holding(lock_too=False, delegation=3)
    mount.call_back(state.cb_recall(3))
    mount.wait(30)
    mount.call()
    return mount


# Restarts, and state that was lost.


@fault("server-restarted", "reclaimed 1 open and 1 lock", "for 20", side="server")
def restart_with_grace():
    mount = restart(holding(), state.reopen(5), state.lock(5, 6, reclaim=1))
    here, asked, got = state.by_name(b"new", OTHER, 7)
    for _ in range(4):
        mount.call(here, asked.fails(state.GRACE), got)
        mount.wait(5)
    mount.call(here, asked, got)
    return mount


@fault("server-restarted", "lost its lock on jobs.db", "NO_GRACE")
def restart_that_refuses_a_reclaim():
    return restart(holding(), state.reopen(5), state.lock(5, 6, reclaim=1).fails(state.NO_GRACE))


@fault("server-restarted", "lost its lock on jobs.db", "without asking")
def restart_after_which_a_lock_is_not_reclaimed():
    return restart(holding(), state.reopen(5))


@fault("server-restarted", "client ID is of another series")
def restart_with_nothing_to_reclaim():
    return restart(Mount().introduce())


@fault("server-restarted", "write verifier changed")
def restart_in_version_3():
    mount = Mount()
    mount.write3(0)
    mount.reconnect()
    mount.write3(4, verifier=8)
    return mount


@harmless()
def reconnect_to_the_same_instance():
    mount = Mount(tcp=True)
    mount.write3(0)
    mount.reconnect()
    mount.write3(4)
    return mount


@harmless()
def verifier_for_each_file():
    mount = Mount()
    for offset in range(0, 16, 4):
        mount.write3(offset, 7)
        mount.write3(offset, 8, OTHER)
    return mount


def two_verifiers(second_host):
    """A file gets a verifier that is known from another, for the same client or a second."""
    first = Mount()
    second = first if second_host == 1 else Mount(first.wire, host=second_host)
    first.write3(0, 7)
    second.write3(0, 8, OTHER)
    second.write3(4, 8)
    return first


@fault("server-restarted", "changed its write verifier with no reconnect")
def verifier_that_changes_for_one_client():
    return two_verifiers(1)


@harmless()
def verifier_for_each_client():
    return two_verifiers(3)


@fault("server-restarted", "SM_NOTIFY", "lost its lock", "lockd: failed to reclaim lock")
def restart_told_by_nsm():
    mount = Mount(tcp=True)
    mount.nlm(2, 0)
    mount.plain(100024, 1, 6, opaque(b"server") + u32(5), b"", SERVER)
    mount.nlm(2, 1, reclaim=1)
    return mount


@fault("state-lost", "lost its lock on jobs.db", "90.0 s lease ran out", side=None)
def lease_that_runs_out_in_version_4_1():
    mount = holding()
    mount.wait(200)
    mount.forgotten()
    mount.introduce()
    mount.call(putfh(), state.reopen(5).fails(state.NO_GRACE))
    return mount


def expire(mount):
    mount.wait(200)
    mount.call(flags=0x08)  # EXPIRED_ALL_STATE_REVOKED
    return mount


@fault("state-lost", "lost its delegation on jobs.db: ")
def lease_that_runs_out_with_a_delegation_instead_of_an_open():
    """RFC 9754: the open stateid is then all zeros, and is never closed."""
    mount = Mount().introduce()
    root, opening, handle = state.by_name(b"jobs.db", FILE, 1, delegation=3)
    granted = opening.result[16:36] + u32(0x10) + opening.result[40:]  # NO_OPEN_STATEID
    mount.call(root, opening._replace(result=bytes(16) + granted), handle)
    return expire(mount)


@fault("state-lost", "lost its open of jobs.db: ")
def lease_that_runs_out_after_all_layouts_were_returned():
    mount = holding(lock_too=False)
    mount.call(putfh(), state.layoutget(1, 4, OTHER))
    mount.call(Op(51, u32(0, 1, 3, 3), u32(0)))  # LAYOUTRETURN4_ALL
    return expire(mount)


def expiry_after_a_resend(idle_seconds):
    """The capture begins after the last renewal, this long before a call times out once."""
    mount = holding(minor=0)
    mount.frames.clear()
    mount.wire.ping(8, 9)
    mount.wait(idle_seconds)
    xid = mount.next_xid()
    first = rpc.ask(mount.link, xid, ack=False)
    mount.wait(0.5)
    mount.wire.put(mount.frames[first - 1].data)
    rpc.answer(mount.link, xid)
    mount.call(putfh(), state.write(2).fails(state.EXPIRED))
    return mount


@fault("packet-loss", "as its lease ran out")
def outage_whose_end_the_capture_begins_with():
    return expiry_after_a_resend(0)


def test_a_brief_loss_in_a_long_silence_did_not_cost_the_lease():
    alarms = analyse(expiry_after_a_resend(200).frames).alarms
    sides = {each["code"]: each["side"] for each in alarms}
    assert sides == {"packet-loss": "network", "state-lost": None}


@fault("state-lost", "answered BADSESSION, and no reclaim was seen", side=None)
def client_that_is_forgotten_as_the_capture_ends():
    mount = holding()
    mount.forgotten()
    return mount


@fault("state-lost", "though the 90.0 s lease was renewed", side="server")
def lease_that_the_server_ends_early():
    mount = holding(minor=0)
    mount.call(putfh(), state.write(2).fails(state.EXPIRED))
    return mount


@fault("state-lost", "its state on", "ADMIN_REVOKED")
def revocation_of_state_whose_grant_is_unseen():
    mount = Mount().introduce()
    mount.call(putfh(), state.write(2).fails(state.ADMIN_REVOKED))
    return mount


@fault("state-lost", "its delegation on jobs.db", "after a recall")
def revocation_told_by_a_flag():
    mount = holding(delegation=3)
    mount.call(flags=0x40)
    mount.call(state.check_stateid(3, state.DELEG_REVOKED), flags=0x40)
    return mount


@fault("state-lost", '192.0.2.3 also calls itself "localhost"', side="client")
def two_clients_of_one_name():
    first = Mount().introduce(name=b"localhost")
    Mount(first.wire, host=3).introduce(name=b"localhost")
    first.forgotten()
    return first


@harmless()
def one_client_on_two_addresses():
    first = Mount().introduce(name=b"host", verifier=5)
    return Mount(first.wire, host=3).introduce(name=b"host", verifier=5)


# Callbacks.


@fault("callback-failed", "CB_PATH_DOWN in 3 replies")
def back_channel_down():
    mount = holding()
    for _ in range(3):
        mount.call(flags=1)
        mount.wait(5)
    return mount


@harmless("callback-failed")
def back_channel_down_until_it_is_bound():
    mount = holding()
    mount.call(flags=1)
    mount.wait(60)
    mount.call()
    return mount


@harmless("callback-failed")
def back_channel_that_is_down_only_from_its_first_reply_on():
    mount = holding()
    xid = mount.ask(*(ops := [mount.slot(flags=1)]))
    mount.wait(0.9)
    mount.answer(xid, ops)
    mount.wait(1.5)
    mount.call(flags=1)
    mount.call()
    return mount


@fault("callback-failed", "CB_RECALL", "NFS4ERR_BADSESSION")
def callback_that_fails():
    mount = holding(delegation=3)
    mount.call_back(state.cb_recall(3).fails(state.BADSESSION))
    return mount


@fault("callback-failed", "left CB_RECALL of jobs.db unanswered")
def callback_that_is_ignored():
    mount = holding(delegation=3)
    mount.call_back(state.cb_recall(3), answered=False, after=20)
    mount.call()
    return mount


@fault("callback-failed", "192.0.2.1 port 40000", "got no answer")
def callback_address_behind_a_firewall():
    mount = Mount(minor=0, tcp=True).introduce(callback=b"192.0.2.1.156.64")
    for _ in range(3):
        Tcp(mount.wire, port=40000, client_port=900, hosts=(2, 1)).segment(CLIENT, 0x02)
        mount.wait(2)
    return mount


@harmless("callback-failed")
def layout_that_the_client_has_forgotten():
    mount = holding(lock_too=False)
    mount.call(putfh(), state.layoutget(1, 4, OTHER))
    mount.call_back(state.cb_layoutrecall(4).fails(state.NOMATCHING_LAYOUT))
    mount.wait(30)
    mount.call()
    return mount


def copying(count=4096):
    mount = holding(minor=2, lock_too=False)
    mount.call(*state.by_name(b"copy", OTHER, 4))
    return mount, (putfh(), Op(32), putfh(OTHER), state.copy(1, 4, 5, count))


@fault("callback-failed", "COPY of 4 KiB to copy", "did not come in 40")
def copy_without_its_callback():
    mount, ops = copying()
    mount.call(*ops)
    mount.wait(40)
    mount.call()
    return mount


@harmless("callback-failed")
def large_copy_that_may_still_run():
    mount, ops = copying(1 << 36)
    mount.call(*ops)
    mount.wait(40)
    mount.call()
    return mount


@harmless()
def callback_that_overtakes_its_copy():
    mount, ops = copying()
    xid = mount.ask(*(ops := (mount.slot(), *ops)))
    mount.call_back(state.cb_offload(5))
    mount.answer(xid, ops)
    mount.wait(40)
    mount.call()
    return mount


# Loops.


def looping(count, op, pause=0):
    mount = holding(lock_too=False)
    for number in range(count):
        mount.call(putfh(), op(number))
        mount.wait(pause)
    return mount


@fault("no-progress", "READ of jobs.db at offset 8", "10 times", side="server")
def reads_that_bring_nothing():
    return looping(10, lambda _: state.read(1, 8, data=b""))


@fault("no-progress", "WRITE", "wrote zero bytes")
def writes_that_take_nothing():
    return looping(10, lambda _: state.write(1, count=0))


@fault("no-progress", "READ of jobs.db at offset 0", "40 times")
def same_range_without_pause():
    return looping(40, lambda _: state.read(1))


@harmless()
def same_range_polled():
    return looping(40, lambda _: state.read(1), pause=0.5)


@harmless()
def last_block_of_a_log_rewritten():
    return looping(80, lambda number: state.write(1, data=b"%8d" % number))


@fault("no-progress", "READDIR", "cookie 7")
def listing_that_stands_still():
    return looping(10, lambda _: state.readdir(7, [6, 7]))


@fault("no-progress", "circle")
def listing_that_goes_round():
    return looping(10, lambda n: state.readdir(3 + n % 3, [3 + (n + 1) % 3]))


@harmless()
def directory_listed_again_and_again():
    return looping(60, lambda n: state.readdir(n % 3 * 5, [n % 3 * 5 + 5], eof=n % 3 == 2))


@fault("no-progress", "write verifier 9 times", side="server")
def commit_that_never_matches_its_write():
    return looping(10, lambda n: state.commit(8) if n % 2 else state.write(1))


@fault("no-progress", "same TEST_STATEID 20 times")
def stateid_tested_for_ever():
    mount = holding()
    for _ in range(20):
        mount.call(state.check_stateid(1, 0))
    return mount


# Results that contradict.


def replayed(extra):
    mount = holding(minor=0, lock_too=False)
    mount.call(putfh(), state.close(1, seqid=1))
    mount.call(putfh(), state.close(1, seqid=1), extra=extra)
    return mount


@fault("protocol-violation", "replay is 40 bytes longer", "after the last result", side="server")
def replay_that_is_longer():
    return replayed(bytes(40))


@harmless()
def replay_that_is_the_same():
    return replayed(b"")


@fault("protocol-violation", "replay differs")
def replay_on_a_slot_that_differs():
    mount = holding()
    for count in (8, 4):
        mount.bare(mount.slot(1, 1, cache=1), putfh(), state.write(1, count=count))
    return mount


@fault("protocol-violation", "ran a resent call again", "NFS3ERR_NOENT")
def remove_that_is_run_twice():
    mount = Mount(tcp=True)
    for status in (0, state.NOENT):
        mount.plain(rpc.NFS, 3, 12, opaque(ROOT) + opaque(b"f"), u32(status, 0, 0), xid=77)
    return mount


@fault("protocol-violation", "16 bytes follow the last result")
def bytes_after_the_last_result():
    mount = holding()
    mount.call(putfh(), state.getattr_(), extra=bytes(16))
    return mount


@fault("protocol-violation", "returned 8 bytes to a READ of 4")
def read_of_more_than_was_asked():
    return looping(1, lambda _: state.read(1, count=4))


@fault("protocol-violation", "written 64 bytes of 8")
def write_of_more_than_was_sent():
    return looping(1, lambda _: state.write(1, count=64))


@fault("protocol-violation", "FILE_SYNC WRITE with UNSTABLE")
def write_that_is_less_stable_than_asked():
    return looping(1, lambda _: state.write(1, stable=2))


@fault("protocol-violation", "8,192 bytes", "now has 4,096")
def size_that_shrinks_without_a_change():
    return looping(2, lambda n: state.getattr_(8192 >> n))


@harmless()
def size_that_somebody_else_changed():
    return looping(2, lambda n: state.getattr_(8192 >> n, change=1 + n))


@harmless()
def size_that_the_client_changed():
    return looping(3, lambda n: state.truncate(1) if n == 1 else state.getattr_(8192 >> n))


def told(*replies):
    """Each is a client's host number, and an operation on one file."""
    wire = Wire()
    mounts = {host: Mount(wire, host=host).introduce() for host in (1, 3)}
    for host, op in replies:
        mounts[host].call(putfh(), op)
    return wire


@fault("protocol-violation", "now has 4,096")
def size_that_shrinks_for_one_of_two_clients():
    return told((1, state.getattr_(8192)), (3, state.getattr_(8192)), (3, state.getattr_(4096)))


@harmless()
def size_that_lags_for_another_client():
    return told((1, state.getattr_(8192)), (3, state.getattr_(4096)))


@fault("protocol-violation", "ended a file at 8 bytes")
def end_of_file_before_the_size_that_this_client_was_told():
    return told((3, state.getattr_(8192)), (3, state.read(1, eof=1)), (3, state.getattr_(8192)))


@harmless()
def end_of_file_before_the_size_that_another_client_was_told():
    return told((1, state.getattr_(8192)), (3, state.read(1, eof=1)), (1, state.getattr_(8192)))


def ended(size, change):
    """A file of 8,192 bytes ends after 8, and then has these attributes."""
    ops = [state.getattr_(8192), state.read(1, eof=1), state.getattr_(size, change)]
    return looping(3, ops.__getitem__)


@fault("protocol-violation", "ended a file at 8 bytes", "8,192 before and after", side="server")
def end_of_file_before_the_end():
    return ended(8192, 1)


@harmless()
def end_of_a_file_that_somebody_else_was_rewriting():
    return ended(8192, 2)


def missing(mount, op):
    """The sniffer loses the call and its reply."""
    held = len(mount.frames)
    mount.call(putfh(), op)
    del mount.frames[held:]


@pytest.mark.parametrize("tcp", [False, True])
def test_a_missed_call_may_have_shortened_a_file_within_one_tick_of_its_ctime(tcp):
    mount = holding(lock_too=False, tcp=tcp)
    mount.call(putfh(), state.getattr_(8192))
    missing(mount, state.truncate(1))
    mount.call(putfh(), state.read(1, eof=1))
    mount.call(putfh(), state.write(1, 8184))
    mount.call(putfh(), state.getattr_(8192))
    assert analyse(mount.frames).alarms == []


@pytest.mark.parametrize("tcp", [False, True])
def test_a_call_that_was_missed_before_the_size_was_told_excuses_no_early_end(tcp):
    mount = holding(lock_too=False, tcp=tcp)
    missing(mount, state.truncate(1))
    mount.call(putfh(), state.write(1, 8184))
    for op in (state.getattr_(8192), state.read(1, eof=1), state.getattr_(8192)):
        mount.call(putfh(), op)
    (alarm,) = analyse(mount.frames).alarms
    assert "ended a file at 8 bytes" in alarm["summary"]


def read3(*sizes):
    """The last READ ends the file after 4 bytes."""
    mount = Mount()
    for number, size in enumerate(sizes, 1):
        attributes = u32(1, 1, 0, 1, 0, 0) + u64(size, 0, 0, 0, 7, 0, 0, size)
        results = u32(0) + attributes + u32(4, number == len(sizes)) + opaque(b"data")
        mount.plain(rpc.NFS, 3, 6, opaque(FILE) + u64(0) + u32(4), results)
    return mount


@fault("protocol-violation", "ended a file at 4 bytes")
def end_of_file_before_the_end_in_version_3():
    return read3(100, 100)


@harmless()
def file_that_grows_between_a_read_and_its_attributes():
    return read3(4, 100)


@fault("protocol-violation", "file ID 0x7", "now has 0x8", "fileid changed")
def handle_that_names_another_file():
    return looping(2, lambda n: state.getattr_(fileid=7 + n))


# Mounts.


def ask_portmap(mount, program, port):
    mount.plain(100000, 2, 3, u32(program, 3, 6, 0), u32(port))
    return mount


@fault("service-error", "failed at portmap", "mount version 3")
def mountd_that_is_not_registered():
    return ask_portmap(Mount(tcp=True), 100005, 0)


@harmless()
def mountd_that_is_registered_for_another_transport():
    return ask_portmap(ask_portmap(Mount(tcp=True), 100005, 0), 100005, 20048)


@fault("service-error", "failed at MOUNT", "MNT3ERR_ACCES for /export")
def export_that_is_denied():
    mount = Mount(tcp=True)
    mount.plain(100005, 3, 1, opaque(b"/export"), u32(state.ACCESS))
    return mount


def too_new():
    mount = Mount(minor=2)
    xid = mount.ask(Op(42, u64(1) + opaque(b"client") + u32(0, 0, 0)))
    mount.send(SERVER, rpc.compound_reply(xid, [], state.MINOR_VERS_MISMATCH))
    return mount


@fault("service-error", "failed at the choice of version", "NFSv4.2")
def version_that_is_not_offered():
    return too_new()


@harmless()
def version_that_is_negotiated_down():
    mount = too_new()
    mount.minor = 1
    return mount.introduce()


@fault("service-error", "failed at the choice of security", "xprtsec=")
def flavour_that_is_not_offered():
    mount = Mount().introduce()
    mount.call(Op(24).fails(state.WRONGSEC))
    return mount


@harmless()
def flavour_that_is_negotiated():
    mount = flavour_that_is_not_offered()
    mount.call(Op(24), state.getattr_())
    return mount


@fault("service-error", "failed at the export's path", "for nowhere")
def path_that_is_not_exported():
    mount = Mount().introduce()
    mount.call(putfh(ROOT), state.lookup(b"nowhere").fails(state.NOENT))
    mount.bare(Op(44, mount.session))
    return mount


@fault("rpc-rejected", "AUTH_TOOWEAK", "xprtsec=", "requires stronger authentication")
def export_that_wants_tls():
    mount = Mount(tcp=True)
    mount.plain(100005, 3, 1, opaque(b"/export"), u32(0) + opaque(ROOT) + u32(1, 1))
    mount.send(CLIENT, rpc.getattr_call(9))
    mount.send(SERVER, u32(9, 1, 1, 1, 5))
    return mount


@fault("connect-unanswered", "5 SYNs")
def syn_that_is_never_answered():
    wire = Wire()
    for seconds in (1, 2, 4, 8, 0):
        Tcp(wire).segment(CLIENT, 0x02)
        wire.wait(seconds * state.SECOND)
    return wire


@fault("connect-unanswered", "TCP port 892 (MOUNT)")
def mountd_behind_a_firewall():
    mount = ask_portmap(Mount(tcp=True), 100005, 892)
    for _ in range(3):
        Tcp(mount.wire, port=892).segment(CLIENT, 0x02)
        mount.wait(2)
    return mount


@fault("connect-refused", "Nothing listens on TCP port 2049")
def nfs_that_is_not_running():
    link = Tcp()
    link.segment(CLIENT, 0x02)
    link.segment(SERVER, 0x14)
    return link


@harmless()
def tcp_that_is_refused_before_rdma_works():
    return holding(nfs_that_is_not_running().wire)


# An outage that is seen from behind.


def replaced(silent, pause=0.0, pings=False):
    mount = Mount()
    mount.write3(0)
    mount.wait(silent)
    mount.link.disconnect(CLIENT)
    mount.wait(pause)
    mount.connect()
    if pings:
        mount.plain(rpc.NFS, 3, 0, b"", b"")
    mount.write3(4)
    return mount


@fault("retries-exhausted", "silent for 12.0 s", "may have been lost", side="network")
def connection_that_is_replaced_after_a_silence():
    return replaced(12)


@harmless()
def mount_that_is_made_again():
    return replaced(12, pings=True)


@harmless()
def connection_that_is_closed_for_being_idle():
    return replaced(300)


@harmless()
def connection_that_is_made_when_it_is_next_needed():
    return replaced(60, pause=20)


# From RDMA to TCP.


@fault("connect-unanswered", "went over TCP port 2049")
def tcp_while_rdma_is_still_being_tried():
    link = Roce()
    for _ in range(2):
        link.request()
        link.wire.wait(4 * state.SECOND)
    mount = holding(link.wire, tcp=True)
    for block in range(9):
        mount.call(putfh(), state.write(1, block * 8192, bytes(8192)))
    link.request()
    return mount


def referred(tcp):
    mount = holding()
    mount.call(putfh(ROOT), state.lookup(b"projects"), Op(10).fails(state.MOVED))
    return holding(mount.wire, server=4, tcp=tcp)


@fault("tcp-fallback", "a referral for projects", "192.0.2.4 over TCP")
def referral_to_tcp():
    return referred(True)


@harmless()
def referral_to_rdma():
    return referred(False)


def striped(tcp):
    mount = holding(lock_too=False, tcp=tcp)
    mount.call(putfh(), state.layoutget(1, 4, OTHER))
    mount.call(state.getdeviceinfo(b"tcp", b"192.0.2.4.8.1"))
    Mount(mount.wire, server=4, tcp=True).introduce().call(putfh(OTHER), state.write(1))
    return mount


@fault("tcp-fallback", "named a data server", "192.0.2.4 over TCP")
def data_server_on_tcp():
    return striped(False)


@harmless()
def data_server_on_tcp_like_its_mount():
    return striped(True)


STATE_CODES = {
    "server-restarted", "state-lost", "state-misused", "lock-conflict", "delegation-conflict",
    "callback-failed", "no-progress",
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_incident(name):
    build, code, words, side = FAULTS[name]
    alarms = analyse(build().frames).alarms
    assert [each["code"] for each in alarms] == [code], alarms
    text = " ".join(
        f"{each['summary']} {each['next_check']} {each['log_text']}" for each in family(alarms[0])
    )
    assert [word for word in words if word not in text] == [], text
    assert side in (..., alarms[0]["side"])


@pytest.mark.parametrize("name", HARMLESS)
def test_a_near_miss_raises_no_alarm(name):
    build, codes = HARMLESS[name]
    result = analyse(build().frames)
    assert result.alarms == []
    assert set(result.codes) & STATE_CODES == codes


@pytest.mark.parametrize("layout", [state.layoutget, state.flex_layoutget])
def test_a_layout_links_its_device_and_its_writes_to_the_file(layout):
    mount = holding(lock_too=False)
    mount.call(putfh(), layout(1, 4, OTHER))
    mount.call(state.getdeviceinfo(b"rdma", b"192.0.2.4.78.81"))
    Mount(mount.wire, server=4).introduce().call(putfh(OTHER), state.write(1))
    mount.call_back(state.cb_layoutrecall(4, OTHER))
    files = {call["operation"]: call["file"] for call in analyse(mount.frames).calls}
    assert {files[each] for each in ("GETDEVICEINFO", "WRITE", "CB_LAYOUTRECALL")} == {"jobs.db"}


def test_a_recall_that_is_split_between_segments_is_followed():
    mount = holding(delegation=3, tcp=True)
    mount.link.mss = 140  # ends inside CB_RECALL's arguments
    mount.call_back(state.cb_recall(3))
    (recalled,) = analyse(mount.frames).facts.upper["nfs"].recalls
    assert (recalled.handle, recalled.count) == (FILE, 1)


@pytest.mark.parametrize("recall", [state.cb_recall, state.cb_layoutrecall])
def test_a_recall_keeps_no_more_of_a_handle_than_nfs_allows(recall):
    mount = holding(tcp=True)
    mount.call_back(recall(3, b"h" * 5000))
    (recalled,) = analyse(mount.frames).facts.upper["nfs"].recalls
    assert recalled.handle == b"h" * 128


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FAULTS, *HARMLESS])
def test_tshark_reads_the_dialogue_alike(name):
    frames = (FAULTS.get(name) or HARMLESS[name])[0]().frames
    place = ("ip.src", "infiniband.bth.destqp", "infiniband.bth.psn", "tcp.stream", "tcp.seq")
    fields = ("_ws.malformed", "rpc.msgtyp", "nfs.nfsstat4", "rpc.xid", *place)
    rows = {*map(tuple, tshark.fields(frames, *fields, where=""))}  # it reads a resend again
    assert [row for row in rows if row[0]] == []
    calls = analyse(frames).calls
    assert sum(row[1] == "0" for row in rows) == len(calls)
    if name == outage_whose_end_the_capture_begins_with.__name__:
        return  # without the handshake, tshark finds no reply's call, and so reads no status
    refused = sum(row[2].split(",")[0] not in ("", "0") for row in rows)
    assert refused == sum("NFS4ERR" in (call["status"] or "") for call in calls)


def test_a_false_end_of_file_is_found_among_a_real_clients_reads():
    """Such replies are otherwise read by the fast path."""
    frames = list(lab("nfs3-roce"))
    reads = [c for c in analyse(frames).calls if c["operation"] == "READ" and c["chunks"]]
    call = next(c for c in reads if c["data_bytes"] == 128 * 1024)
    reply = frames[call["reply_frame"] - 1]
    eof = len(reply.data) - 12  # before the data's length and the ICRC
    assert reply.data[eof : eof + 8] == u32(0, call["data_bytes"])
    frames[call["reply_frame"] - 1] = reply.holding(
        reply.data[:eof] + u32(1) + reply.data[eof + 4 :]
    )
    (alarm,) = analyse(frames).alarms
    assert f"ended a file at {call['offset'] + call['data_bytes']:,} bytes" in alarm["summary"]
