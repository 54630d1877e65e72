"""Which accelerator is chosen, given how boots go. tests/lab/ has real ones."""

import os
import socket
import threading
import time

import pytest

from blastcell.config.settings import Home
from blastcell.guest.agent import Agent
from blastcell.model.errors import ApplianceError, TooSlowError
from blastcell.model.guest.frames import HEADER, NUMBER, PROTOCOL, FrameType
from blastcell.slot import choosing
from blastcell.slot.choosing import RETRY_SECONDS, forget_kvm_failure, on_best_accelerator


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "kvm_obstacle", lambda: None)
    return Home(tmp_path, tmp_path)


def chosen(home, kvm_takes):
    """`kvm_takes` is how many seconds a boot needs, or None if it crashes."""

    def boot(accelerator, limits):
        if accelerator == "kvm" and kvm_takes is None:
            raise ApplianceError("It crashed.")
        if accelerator == "kvm" and kvm_takes > limits.boot_seconds:
            raise TooSlowError("It was slow.")
        return accelerator

    return on_best_accelerator(home, home.load_settings(), boot, lambda step: None)


def test_a_boot_that_was_only_slow_is_tried_again(home):
    assert chosen(home, 400) == "kvm"


@pytest.mark.parametrize("kvm_takes", [None, 5000])
def test_a_failure_is_remembered_for_a_while_only(home, kvm_takes):
    assert chosen(home, kvm_takes) == "tcg"
    assert chosen(home, 1) == "tcg"
    long_ago = time.time() - RETRY_SECONDS - 1
    os.utime(home.images / "kvm-failure.json", (long_ago, long_ago))
    assert chosen(home, 1) == "kvm"


def test_more_time_or_the_doctor_brings_another_try_at_once(home):
    assert chosen(home, 1000) == "tcg"
    forget_kvm_failure(home)
    assert chosen(home, 1) == "kvm"
    assert chosen(home, 1000) == "tcg"
    (home.path / "settings.toml").write_text("[limits]\ntime_scale = 2")
    assert chosen(home, 1000) == "kvm"


def test_one_setting_scales_each_time_limit(home):
    (home.path / "settings.toml").write_text("[limits]\ntime_scale = 2.5\nrestore_seconds = 10")
    limits = home.load_settings().limits
    assert limits.restore_seconds == 25
    assert limits.boot_seconds == 750
    assert limits.stage_seconds == 300
    assert limits.scaled(2) == 5
    assert limits.sample_mib == 128


def test_a_guest_that_reads_nothing_for_longer_than_the_send_limit_is_still_greeted():
    ours, guest = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    with pytest.raises(BlockingIOError):
        while True:
            ours.send(b"\0", socket.MSG_DONTWAIT)
    answer = HEADER.pack(FrameType.HELLO, 1, 0, NUMBER.size) + NUMBER.pack(PROTOCOL)
    threading.Timer(0.5, guest.sendall, [answer]).start()
    Agent(ours, send_seconds=0.1).handshake(30)
    assert guest.recv(1) == b"\0"
