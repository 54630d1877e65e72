"""Watched folders and mailboxes take each item exactly once, wherever they are cut off."""

import itertools
import os
import signal
import sys
import time

import pytest
from imapclient import IMAPClient

from blastcell.config.feeds import FolderFeed
from blastcell.model.errors import TryLaterError
from blastcell.service._feeds import _folder, _mailbox, _submitting
from tests.appliance import ONLY_READING, wait_until
from tests.builders.containers import volumes_by_tool
from tests.builders.mail import mail
from tests.serving import Service
from tests.site_servers import MAIL_PASSWORD, MailServer
from tests.web.conftest import TESTER, Site

FEED_FILES = {module.__file__ for module in (_folder, _submitting, _mailbox)}


class Crash(BaseException):
    pass


def crashes(source, step):
    """Look, and stop dead at that line of the feed's own code. False if it has fewer."""
    lines = itertools.count(1)

    def trace(frame, event, _):
        if frame.f_code.co_filename not in FEED_FILES:
            return None
        if event == "line" and next(lines) == step:
            raise Crash
        return trace

    sys.settrace(trace)
    try:
        source.look()
    except Crash:
        return True
    finally:
        sys.settrace(None)
    return False


def names(site):
    return sorted(row["name"] for row in site.store.db.rows("SELECT name FROM analyses"))


def submitter(site):
    return _submitting.FeedSubmitter(site.store, site.backend.settings, "reported", "normal")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def drop(tmp_path):
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


def watching(site, drop, settle=0):
    """It has had a first look, so what is there has settled at its next."""
    source = _folder.WatchedFolder(FolderFeed(str(drop), settle_seconds=settle), submitter(site))
    source.look()
    return source


def test_a_folder_gives_each_file_once_after_a_crash_at_any_line(site, drop):
    for step in itertools.count(1):
        (drop / f"{step}.sh").write_text("echo the same")
        has_crashed = crashes(watching(site, drop), step)
        watching(site, drop).look()
        if not has_crashed:
            break
    assert step > 30
    assert names(site) == sorted(f"{number}.sh" for number in range(1, step + 1))
    assert list(drop.iterdir()) == []
    watching(site, drop)
    assert submitter(site).receipts() == set()


def test_a_folder_waits_for_whole_files_and_sets_aside_what_it_cannot_take(site, drop):
    (drop / "sub").mkdir()
    (drop / os.fsdecode(b"sub/caf\xe9")).write_text("a")
    for name, content in {"empty": b"", ".hidden": b"a", "big.part": b"a", "growing": b"a"}.items():
        (drop / name).write_bytes(content)
    for name, content in volumes_by_tool("7zz a -mx0 -v200b $OUT .", {"a": b"#" * 400}, ".7z").items():
        (drop / name).write_bytes(content)
    (drop / "link").symlink_to(site.store.home.store / "blastcell.db")
    (drop / "linked-folder").symlink_to(site.store.home.store)
    os.mkfifo(drop / "pipe")
    source = watching(site, drop)
    (drop / "growing").write_text("ab")
    source.look()
    assert sorted(name.rpartition(".")[2] for name in names(site)) == ["001", "caf\\xe9"]
    assert {path.name for path in drop.glob("refused/*/[!w]*")} == {"empty", "link", "pipe"}
    assert "empty is empty.\n" in {path.read_text() for path in drop.glob("refused/*/why-*")}
    source.look()
    assert "growing" in names(site)
    assert {path.name for path in drop.iterdir()} == {".hidden", "big.part", "linked-folder", "refused", "sub"}


def test_a_full_queue_holds_a_folder_up_and_loses_nothing(tmp_path, drop):
    site = Site(tmp_path, "[queue]\nsize = 1")
    for name in "ab":
        (drop / name).write_text(name)
    with pytest.raises(TryLaterError):
        watching(site, drop).look()
    site.store.cancel(TESTER, site.store.analyses.get(1))
    watching(site, drop)
    assert names(site) == ["a", "b"]


@pytest.fixture(scope="module")
def server():
    with MailServer() as running:
        yield running


def mailbox(site):
    return _mailbox.Mailbox("reported", site.store.home.load_feeds()["reported"], submitter(site))


@pytest.mark.root
@pytest.mark.parametrize("user", ["stays", "moves"])
def test_a_mailbox_gives_each_mail_once_after_a_crash(tmp_path, server, user):
    site = Site(tmp_path, server.settings(user, more='move_to = "Taken"' if user == "moves" else ""))
    with server.client(user) as imap:
        for count, step in enumerate(range(10, 1000, 3), 1):
            imap.append("INBOX", mail(subject="The same"))
            has_crashed = crashes(mailbox(site), step)
            mailbox(site).look()
            assert len(names(site)) == count
            imap.noop()
            assert len(imap.search()) == (1 if user == "stays" else 0)
            imap.delete_messages(imap.search())
            imap.expunge()
            mailbox(site).look()
            if not has_crashed:
                break
    assert count > 10
    assert submitter(site).receipts() == set()


@pytest.mark.root
def test_mail_that_was_read_is_taken_and_none_is_taken_again_after_a_rebuild_or_a_deletion(tmp_path, server):
    site = Site(tmp_path, server.settings("rebuilt", "starttls", "[limits]\nsample_mib = 1"))
    with server.client("rebuilt") as imap:
        imap.append("INBOX", mail(subject="Read by someone"), flags=[b"\\Seen"])
        imap.append("INBOX", mail("x\n" * (1 << 19)))
        mailbox(site).look()
        imap.noop()
        assert imap.search("FLAGGED") == [2]
        validity = imap.select_folder("INBOX")[b"UIDVALIDITY"]
    assert "larger than the limit" in site.store.audit.page(1).items[0].subject
    site.store.delete(TESTER, site.store.analyses.get(1))
    server.stop()
    for path in (server.folder / "mail/rebuilt").glob("dovecot*"):
        path.unlink()
    wait_until(lambda: time.time() > validity + 1)
    server.start()
    server.deliver("rebuilt", mail(subject="New"))
    with server.client("rebuilt") as imap:
        assert imap.select_folder("INBOX")[b"UIDVALIDITY"] != validity
    mailbox(site).look()
    mailbox(site).look()
    assert names(site) == ["reported-3.eml"]


@pytest.mark.root
@pytest.mark.parametrize("answer", ["NO", "nothing"])
def test_a_mail_that_the_server_does_not_give_is_flagged_and_taken_later(tmp_path, server, monkeypatch, answer):
    user = f"unreadable-{answer.lower()}"
    site = Site(tmp_path, server.settings(user))
    server.deliver(user, mail(subject="First"), mail(subject="Second"))
    fetch = IMAPClient.fetch

    def failing_for_the_first(imap, numbers, wanted):
        if numbers == [1] and answer == "NO":
            raise IMAPClient.Error("fetch failed: [SERVERBUG] Internal error")
        return {} if numbers == [1] else fetch(imap, numbers, wanted)

    with monkeypatch.context() as patch:
        patch.setattr(IMAPClient, "fetch", failing_for_the_first)
        mailbox(site).look()
        mailbox(site).look()
    assert names(site) == ["reported-2.eml"]
    assert [one.subject.partition(":")[0] for one in site.store.receipts.refusals(0, 10)] == ["reported-1.eml"]
    with server.client(user) as imap:
        assert imap.search("FLAGGED") == [1]
    mailbox(site).look()
    mailbox(site).look()
    assert names(site) == ["reported-1.eml", "reported-2.eml"]


@pytest.mark.guest
@pytest.mark.full
def test_the_service_feeds_itself_while_its_feeder_is_killed(appliance, server, drop):
    drop.chmod(0o777)
    folder = f'[feeds.drop]\nkind = "folder"\npath = "{drop}"\nsettle_seconds = 0.1\npoll_seconds = 0.1\n'
    appliance.configure(ONLY_READING + folder + server.settings("served"))
    with Service(appliance, slots=1) as service:
        for wave in range(2):
            server.deliver("served", *(mail(subject=f"{wave} {number}") for number in range(6)))
            for number in range(6):
                (drop / f"{wave}-{number}.eml").write_bytes(mail(f"{wave} {number}"))
            wait_until(lambda wave=wave: len(appliance.query("SELECT id FROM analyses")) > 12 * wave, pause=0.002)
            os.kill(*service.pids("bc-feeder"), signal.SIGKILL)
            wait_until(lambda wave=wave: len(appliance.query("SELECT id FROM analyses")) >= 12 * (wave + 1))
        wait_until(lambda: not [*drop.iterdir()])
        assert service.report(24)["verdict"] == "clean"
        server.stop()
        wait_until(lambda: "The feed reported is held up" in service.api.get("/status").text, pause=0.2)
        server.start()
    assert appliance.query("SELECT count(*), count(DISTINCT sha256) FROM analyses") == [(24, 24)]
    assert MAIL_PASSWORD not in service.output.read_text()
