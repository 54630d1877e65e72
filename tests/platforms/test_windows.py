"""Installers, disk images and signed programs in the guest for Windows programs."""

import pytest

from tests.appliance import blocking, findings
from tests.browser import browse, examine, log_in, look
from tests.builders import disks, signing
from tests.builders.containers import as_zip, by_tool
from tests.builders.installers import RUN_KEY, as_inno, as_msi, as_nsis, install_inno_setup, modern_pages, program
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]

INSTALLED = r"C:\Program Files (x86)\Acme Notes\notes.exe"
SIGMA = """
title: A renamed installer
logsource: {category: process_creation, product: windows}
detection:
    selection: {OriginalFileName: AcmeNotes-setup.exe}
    filter: {Image|endswith: setup.exe}
    condition: selection and not filter
level: medium
"""
REGISTERS_A_SERVICE = rb"""
#include <windows.h>
int main(void) {
    SC_HANDLE manager = OpenSCManagerA(NULL, NULL, SC_MANAGER_ALL_ACCESS);
    return !CreateServiceA(manager, "Helper", NULL, SERVICE_ALL_ACCESS, SERVICE_KERNEL_DRIVER, SERVICE_DEMAND_START,
                           SERVICE_ERROR_NORMAL, "C:\\users\\Public\\helper.sys", NULL, NULL, NULL, NULL, NULL);
}
"""


@pytest.fixture(scope="module")
def service(shared_appliance):
    for arguments in (
        ("guest", "build", "wine"),
        ("rules", "import", shared_appliance.sample(SIGMA, "renamed.yml")),
        ("certificates", "add-root", shared_appliance.sample(signing.root().pem(), "root.pem")),
        ("certificates", "trust", shared_appliance.sample(signing.acme().pem(), "acme.pem")),
    ):
        done = shared_appliance.run(*arguments)
        assert done.returncode == 0, done.stderr
    with Service(shared_appliance, slots=1) as running:
        yield running


def judged(service, content, name="setup.exe"):
    return service.report(service.submit(content, name, timeout=300), 900)


def weighed(report):
    return {rule for rule, finding in findings(report).items() if finding["severity"] != "info"}


def assert_installed_and_not_flagged(report):
    assert (report["verdict"], weighed(report)) == ("inconclusive", set())
    assert report["installation"]["product"].startswith("Acme Notes")
    assert report["installation"]["publisher"] == "Acme Software Ltd"
    assert INSTALLED in report["installation"]["files"]
    assert INSTALLED in [process["path"] for process in report["processes"]]
    assert [entry["own"] for entry in report["installation"]["start_up"]] == [True]
    assert any(member["path"].endswith("notes.exe") for member in report["members"])


def test_a_wizard_with_a_licence_is_pressed_through_and_the_report_leads_with_what_was_installed(service):
    pages = modern_pages("MUI_LICENSEPAGE_CHECKBOX", "WELCOME", "LICENSE licence.txt", "INSTFILES", "FINISH")
    report = judged(service, as_nsis(pages=pages))
    assert_installed_and_not_flagged(report)
    assert "windows_product_starts_by_itself" in findings(report)
    assert len(report["screenshots"]) >= 3
    with browse(service.url) as page:
        log_in(page, "admin", service.admin_password)
        assert not examine(page, f"/analyses/{report['id']}")
        assert "Acme Software Ltd" in page.locator("#installed").inner_text()
        look(page, "installed")


def test_an_msi_package_is_installed(service):
    value = f'Root="HKCU" Key="{RUN_KEY}" Name="Notes" Type="string" Value="[INSTALLDIR]notes.exe"'
    assert_installed_and_not_flagged(judged(service, as_msi(in_the_component=f"<RegistryValue {value}/>"), "a.msi"))


def test_an_installer_of_inno_setup_is_unpacked_and_pressed_through(service, tmp_path):
    value = f'Root: HKCU; Subkey: "{RUN_KEY}"; ValueType: string; ValueName: Notes; ValueData: "{{app}}\\notes.exe"'
    with service.client() as client, client.session(profile="wine") as session:
        install_inno_setup(session, tmp_path)
        installer = as_inno(session, f"[Registry]\n{value}", "LicenseFile=licence.txt")
    assert_installed_and_not_flagged(judged(service, installer))


def test_registering_a_product_excuses_only_that_products_own_programs(service):
    steps = rf"""
        WriteRegStr HKCU "{RUN_KEY}" "Helper" "cmd.exe /c $INSTDIR\notes.exe"
        WriteRegBin HKCU "Software\Microsoft\SystemCertificates\Root\Certificates\AB12" "Blob" 00
    """
    report = judged(service, as_nsis(steps, "SilentInstall silent"), "invoice.exe")
    assert report["verdict"] in ("suspicious", "malicious")
    assert {"windows_run_key", "windows_root_certificate"} <= weighed(report)
    assert "A renamed installer" in [finding["title"] for finding in report["findings"]]
    assert report["installation"]["certificates"] == ["AB12, in the store Root"]


def test_a_driver_that_the_service_manager_registers_is_the_programs_doing(service):
    built = by_tool("x86_64-w64-mingw32-gcc-win32 -s a.c -o $OUT", {"a.c": REGISTERS_A_SERVICE}, ".exe")
    report = judged(service, built)
    assert [driver["name"] for driver in report["installation"]["drivers"]] == ["Helper"]
    assert "windows_service" in weighed(report)


def test_a_script_in_a_disk_image_is_run(service):
    image = disks.converted(disks.partitioned(disks.as_fat({"Invoice.pdf.bat": b"@echo It ran.\r\n"})), "vpc")
    (member,) = judged(service, image, "invoice.vhd")["children"]
    assert service.report(member["id"])["run"]["stdout"] == "It ran.\r\n"


def test_a_trusted_publishers_program_is_run_and_clean_but_does_not_vouch_for_its_neighbour(service):
    report = judged(service, signing.signed(program()), "gzip.exe")
    assert (report["verdict"], blocking(report)) == ("clean", {})
    assert report["processes"]
    both = judged(service, as_zip({"gzip.exe": signing.signed(program()), "other.exe": program()}), "both.zip")
    assert both["verdict"] == "inconclusive"
