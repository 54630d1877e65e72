"""Ordinary Windows programs and installers, run under Wine."""

import re
import subprocess
import tarfile
import zipfile
from collections import Counter

from tests.appliance import SAMPLES
from tests.bench.measuring import target
from tests.bench.service import SLOTS
from tests.builders.installers import RUN_KEY, as_inno, as_msi, as_nsis, install_inno_setup, modern_pages
from tests.serving import Service
from tests.supply.popular import download

PROGRAMS = 80
FROM_ONE_PACKAGE = 5
MAX_BYTES = 20 << 20
FOR_X86 = re.compile(rb"PE\0\0(\x4c\x01|\x64\x86)")
LICENCE = "LICENSE licence.txt"


def _files_of(url, folder):
    if url.startswith("pkg:deb/"):
        name = url.removeprefix("pkg:deb/")
        command = f"apt-get download {name} && dpkg-deb --fsys-tarfile {name}_*.deb > {name}.tar"
        subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
        path = folder / f"{name}.tar"
    else:
        path = download(url, folder, "win_amd64")
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist() if name.endswith(".exe")}
    with tarfile.open(path) as tar:
        return {one.name: tar.extractfile(one).read() for one in tar if one.isfile() and one.name.endswith(".exe")}


def programs(folder):
    """Return the first programs of each listed package, by the order of their paths, as (name, content)."""
    names = {}
    for url in re.findall(r"(?m)^pkg:.*", (SAMPLES / "windows_programs.txt").read_text()):
        files = sorted(_files_of(url, folder).items())
        usable = [(path, data) for path, data in files if len(data) < MAX_BYTES and FOR_X86.search(data[:4096])]
        for path, data in usable[:FROM_ONE_PACKAGE]:
            names.setdefault(data, path.rpartition("/")[2])
    return [(name, data) for data, name in names.items()][:PROGRAMS]


def _nsis_installers():
    usual = ("WELCOME", LICENCE, "DIRECTORY", "INSTFILES", "FINISH")
    service = "ExecWait 'sc create AcmeNotes binPath= \"$INSTDIR\\notes.exe\"'"
    yield as_nsis()
    yield as_nsis("", "SilentInstall silent")
    yield as_nsis(pages=modern_pages(*usual))
    yield as_nsis(
        'CreateShortcut "$SMSTARTUP\\Notes.lnk" "$INSTDIR\\notes.exe"', modern_pages("COMPONENTS", "INSTFILES")
    )
    yield as_nsis(service, modern_pages("MUI_LICENSEPAGE_CHECKBOX", *usual))
    yield as_nsis("", modern_pages("MUI_LICENSEPAGE_RADIOBUTTONS", *usual, language="German"))
    yield as_nsis("", modern_pages("MUI_LICENSEPAGE_RADIOBUTTONS", *usual, language="Polish"))
    yield as_nsis(
        'MessageBox MB_YESNO "Go on?" IDYES +2\nAbort', modern_pages("MUI_FINISHPAGE_RUN $INSTDIR\\notes.exe", *usual)
    )


def _msi_installers():
    value = f'Root="HKCU" Key="{RUN_KEY}" Name="Notes" Type="string" Value="[INSTALLDIR]notes.exe"'
    service = '<ServiceInstall Id="S" Name="AcmeNotes" Type="ownProcess" Start="auto" ErrorControl="normal"/>'
    action = """<CustomAction Id="Greet" FileKey="Program" ExeCommand="--version" Execute="deferred" Return="ignore"/>
        <InstallExecuteSequence><Custom Action="Greet" After="InstallFiles"/></InstallExecuteSequence>"""
    yield as_msi()
    yield as_msi('<Property Id="ALLUSERS" Value="1"/>')
    yield as_msi(in_the_component=f"<RegistryValue {value}/>")
    yield as_msi(in_the_component=service)
    yield as_msi(action)


def _inno_installers(session):
    value = f'Root: HKCU; Subkey: "{RUN_KEY}"; ValueType: string; ValueName: Notes; ValueData: "{{app}}\\notes.exe"'
    yield as_inno(session)
    yield as_inno(session, setup="LicenseFile=licence.txt\nDisableWelcomePage=no\nWizardStyle=modern")
    yield as_inno(session, f"[Registry]\n{value}", "PrivilegesRequired=lowest")
    yield as_inno(session, '[Run]\nFilename: "{app}\\notes.exe"; Flags: postinstall', "Compression=zip")
    yield as_inno(session, 'Name: "{userstartup}\\Notes"; Filename: "{app}\\notes.exe"', "SolidCompression=yes")
    yield as_inno(session, '[Tasks]\nName: icon; Description: "An icon"', "ArchitecturesInstallIn64BitMode=x64os")
    yield as_inno(session, setup="PrivilegesRequiredOverridesAllowed=dialog\nShowLanguageDialog=yes")


def installers(client, folder):
    with client.session(profile="wine") as session:
        install_inno_setup(session, folder)
        built = {"inno-{}.exe": list(_inno_installers(session))}
    built |= {"nsis-{}.exe": _nsis_installers(), "wix-{}.msi": _msi_installers()}
    return [(name.format(number), data) for name, all_data in built.items() for number, data in enumerate(all_data, 1)]


def got_to_its_end(report):
    """Tell whether the installer ended well, and the program that it installed was started."""
    started = any(one["path"].endswith("\\Acme Notes\\notes.exe") for one in report["processes"])
    return started and report["processes"][0].get("exit_code") == 0


def _report(service, name, number):
    report = service.report(number, 7200)
    rules = [one["rule"] for one in report["findings"] if one["severity"] != "info"]
    print(f"  {name:<28}{report['verdict']:<14}{' '.join(rules)}", flush=True)
    return report


def ordinary_programs(appliance):
    """80 programs from Debian, PyPI and npm, and 20 installers that are built here"""
    assert appliance.run("guest", "build", "wine").returncode == 0
    found = programs(appliance.folder)
    with Service(appliance, SLOTS) as service, service.client() as client:
        built = installers(client, appliance.folder)
        numbers = [(name, service.submit(data, name)) for name, data in (*built, *found)]
        reports = [_report(service, name, number) for name, number in numbers]
    verdicts = Counter(report["verdict"] for report in reports)
    unfinished = [report["sample"]["name"] for report in reports[: len(built)] if not got_to_its_end(report)]
    print(f"  Installers that did not get to their end: {', '.join(unfinished) or 'none'}")
    return [
        target("programs and installers", len(reports), at_least=100),
        target("malicious", verdicts["malicious"], at_most=0),
        target("share that is suspicious", verdicts["suspicious"] / len(reports), at_most=0.02),
        target("share of installers that get to their end", 1 - len(unfinished) / len(built), at_least=0.9),
    ]
