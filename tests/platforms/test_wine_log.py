"""Reading the log of Wine's server."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from blastcell.behaviour._sources.wine_log import WineLog
from blastcell.platforms._windows.wine import Wine
from blastcell.platforms.wine_paths import windows_path

LOG = rb"""00e4: init_first_thread( unix_pid=410, unix_tid=410, debug_level=0, reply_fd=7, wait_fd=9 )
00e4: init_first_thread() = 0 { pid=00e0, tid=00e4 }
00e4: open_key( parent=0000, access=00020019, attributes=00000040, name=L"\\Registry\\User\\S-1-5-21-0-0-0-1000" )
00e4: open_key() = 0 { hkey=0028 }
00e4: create_key( access=02000000, options=00000000, objattr={rootdir=0028,attributes=000000c0,sd={},name=L"Caf\xe9"}, class=L"" )
00e4: create_key() = 0 { hkey=0034 }
00e4: set_key_value( hkey=0034, type=1, namelen=14, name=L"Name", data={68,00,69,00,00,00} )
00e4: set_key_value() = 0
00e4: ioctl( code=0012032c, async={handle=0038,event=003c}, in_data={10,00,00,00,01,00,00,00,02,00,00,50,c0,00,02,07} )
00e4: ioctl() = PENDING { wait=0000, options=00000000, out_data={} }
"""  # noqa: E501


@given(st.integers(0, len(LOG)))
def test_wines_log_may_arrive_in_any_pieces(split):
    log = WineLog()
    steps = []
    for piece in (LOG[:split], LOG[split:]):
        log.add(piece)
        steps += [(pid, step.action, step.subject, (step.details or {}).get("data")) for pid, step, _ in log.steps()]
    assert steps == [
        (410, "reg_create", "HKCU\\Café", None),
        (410, "reg_set", "HKCU\\Café\\Name", "hi"),
        (410, "connect", "tcp:192.0.2.7:80", None),
    ]


@given(st.lists(st.tuples(st.integers(0, len(LOG)), st.binary(max_size=6) | st.just(rb"\xd800")), max_size=6))
def test_a_damaged_log_gives_valid_text(changes):
    data = bytearray(LOG)
    log = WineLog()
    for at, inserted in changes:
        data[at : at + 1] = inserted
    log.add(bytes(data))
    assert all(step.subject.encode() is not None and result for _, step, result in log.steps())


def test_the_process_that_last_opened_the_service_managers_pipe_is_known():
    log = WineLog()
    log.add(
        LOG + rb"""00e4: open_file_object( access=c0100080, rootdir=0000, filename=L"\\??\\pipe\\svcctl" )""" + b"\n"
    )
    assert len(list(log.steps())) == 3
    assert log.last_client_of_the_service_manager == 410


def test_windows_paths():
    paths = (
        "/home/a/.wine/drive_c/x/y.txt",
        "/home/a/.wine/dosdevices/c:/",
        "/home/a/.wine/dosdevices/z:/etc/x",
        "/tmp",
    )
    assert [*map(windows_path, paths)] == ["C:\\x\\y.txt", "C:\\", "/etc/x", "/tmp"]


def test_a_program_that_is_started_by_its_bare_name_has_a_whole_path():
    names = ("sc", "REG.EXE", "tool", "..\\bin\\a.exe", "D:\\a.exe")
    assert [Wine().carried(("wine", name), "", "/home/a/.wine/drive_c/x")[0] for name in names] == [
        "C:\\windows\\system32\\sc.exe",
        "C:\\windows\\system32\\REG.EXE",
        "C:\\x\\tool.exe",
        "C:\\bin\\a.exe",
        "D:\\a.exe",
    ]


def test_wines_display_set_up_is_not_the_samples_doing():
    shell = SimpleNamespace(hidden=False, path="C:\\windows\\system32\\cmd.exe")
    profile = r"HKLM\System\CurrentControlSet\Hardware Profiles\Current"
    display = profile + r"\System\CurrentControlSet\Control\Video\{0}\0000\ModeCount"
    proxy = profile + r"\Software\Microsoft\Windows\CurrentVersion\Internet Settings\ProxyServer"
    assert Wine().owns(shell, SimpleNamespace(action="reg_set", subject=display))
    assert not Wine().owns(shell, SimpleNamespace(action="reg_set", subject=proxy))
