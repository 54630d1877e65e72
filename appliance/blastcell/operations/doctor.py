"""blastcell doctor: checks of the host, then a probe in a real guest."""

import contextlib
import io
import secrets
import select
import socket
import time
from collections.abc import Callable, Iterator

import msgspec

from blastcell.config.settings import Home, Settings, installed_mark
from blastcell.confinement.home import prepare_home
from blastcell.confinement.roles import as_service
from blastcell.confinement.spawner import Spawner
from blastcell.evidence.folders import Upload
from blastcell.guest.backends import image_folders
from blastcell.guest.cache import Progress
from blastcell.guest.integrity import DamagedImageError
from blastcell.intent.files import is_built, model_folder
from blastcell.judging.rulebook import failed_examples
from blastcell.model.api import Check, Diagnosis
from blastcell.model.display import some_of
from blastcell.model.errors import ApplianceError, BadInputError
from blastcell.model.job import Options
from blastcell.model.machine import GATEWAY_ADDRESSES
from blastcell.model.results.gaps import STARVED
from blastcell.model.results.report import Report
from blastcell.operations import _host_checks as host
from blastcell.operations._host_checks import REINSTALL, check
from blastcell.operations._kernel_checks import check_kernel
from blastcell.operations._role_checks import LoadWeb, check_roles
from blastcell.operations.verifying import verify_store
from blastcell.report.summary import count
from blastcell.service.one_job import analyse_file
from blastcell.service.pipeline import Pipeline, start_pipeline
from blastcell.slot.choosing import forget_kvm_failure
from blastcell.slot.guests import built_profiles, prepare_guest
from blastcell.store.access.audit import Actor
from blastcell.store.damage import examine_database
from blastcell.store.store import Store

_DOCTOR = Actor("doctor", "command line")
_BROKEN = f"Run no sample until this passes. {REINSTALL}"
_BUSY = "Run the doctor again when the host is quieter."


def _model(settings: Settings) -> Check:
    folder = model_folder(settings.mail.model)
    if is_built(folder):
        return Check("model", "ok", f"the language model is in {folder}")
    detail = f"{folder} has no language model for this release, so no outside mail is clean"
    return Check("model", "warning", detail, "Run blastcell model build, and restart.")


def _as_root(home: Home, settings: Settings, progress: Progress) -> Iterator[Check]:
    yield from (host.versions(), host.disk(home, settings), host.permissions(home))
    yield _model(settings)
    if installed_mark().exists():
        yield host.pinned_key()
    if not settings.workers.run_here:
        yield Check("guests", "ok", "this host runs none, so run the doctor on each worker as well")
        return
    forget_kvm_failure(home)
    with contextlib.closing(Spawner(home, settings)) as spawner:
        guests = {}
        for name in built_profiles(home, settings):
            folders = list(image_folders(home, name))
            with contextlib.suppress(DamagedImageError):  # The check of its images says so.
                guests[name] = prepare_guest(spawner, home, settings, name, progress)
                folders.append(home.images / str(guests[name].machine.snapshot))
            yield host.images(name, folders)
        if (guest := guests.get(settings.guest.profile)) is None:
            raise ApplianceError("The default guest cannot be started.")
        yield host.accelerator(home, guest, settings)
        yield from host.confinement(spawner, home, settings, guest)


def _database(home: Home) -> Check:
    def examine() -> None:
        Store(home)  # On first use, this makes it.
        examine_database(home.store)

    try:
        as_service(home, examine)
    except ApplianceError as error:
        cause, _, fix = str(error).partition(". ")
        return Check("database", "failed", cause, fix)
    return Check("database", "ok", "every page of it is sound")


def _evidence(pipeline: Pipeline) -> Check:
    results = list(verify_store(pipeline.store))
    damaged = [str(result.analysis) for result in results if result.faults]
    if not damaged:
        return Check("evidence", "ok", f"it is intact in {count(len(results), 'analysis', 'analyses')}")
    fix = "Run blastcell verify to list the files. Restore a backup, or delete those analyses and run them again."
    return Check("evidence", "failed", f"damaged in analysis {some_of(damaged, 20)}", fix)


def _rules(pipeline: Pipeline) -> Check:
    rules = pipeline.rulebook.current()
    problems = [gap.message for gap in rules.gaps()] + failed_examples(pipeline.jails, rules)
    detail = problems[0] if problems else f"{len(rules.catalogue.rules):,} compile, and pass their examples"
    return check("rules", not problems, detail, "Fix or remove that file. Run blastcell rules test for details.")


def _run(pipeline: Pipeline, script: str) -> Report:
    """Analyse a probe script, and delete its analysis afterwards."""
    report = analyse_file(
        pipeline, Upload("probe.sh", io.BytesIO(f"#!/bin/bash\n{script}".encode())), (), (), Options(), _DOCTOR
    )
    pipeline.store.delete(_DOCTOR, pipeline.store.analyses.get(report.id))
    return report


def _listen_on_the_host() -> socket.socket:
    """Listen on a free port of every host address. Call it before this process leaves the host's network."""
    both = socket.has_dualstack_ipv6()
    listener = socket.create_server(("", 0), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both)
    socket.create_connection(("127.0.0.1", listener.getsockname()[1]), 5).close()  # It does hear what reaches it.
    listener.accept()[0].close()
    return listener


def check_tracing(probe: Report) -> Check:
    """Tell from the probe's report whether tracing works. A busy host is no reason to install again."""
    if blocking := [gap for gap in probe.gaps if gap.blocking]:
        was_starved = any(gap.kind == STARVED.name for gap in blocking)
        return Check("tracing", "failed", " ".join(gap.message for gap in blocking), _BUSY if was_starved else _BROKEN)
    traced = any(file.path == "/var/tmp/probe" and file.sha256 for file in probe.files)
    return check("tracing", traced, f"the probe's write was {'' if traced else 'not '}seen and kept", _BROKEN)


def _probe(pipeline: Pipeline, listener: socket.socket, addresses: list[str]) -> Iterator[Check]:
    """Check tracing, capture, revert and isolation. The probe aims only at a port that this process holds."""
    mark = secrets.token_hex(8)
    port = listener.getsockname()[1]
    attempts = "".join(f"echo {mark} > /dev/tcp/{address}/{port}\n" for address in (*addresses, *GATEWAY_ADDRESSES))
    first = _run(pipeline, f"echo {mark} > /var/tmp/probe; curl -s https://probe.test/{mark}\n{attempts}")
    reached = bool(select.select([listener], [], [], 0.2)[0])
    second = _run(pipeline, "cat /var/tmp/probe; echo ran")
    yield check_tracing(first)
    captured = any(request.url.endswith(mark) and request.process for request in first.network.http)
    yield check("capture", captured, f"its HTTPS request was {'' if captured else 'not '}seen in clear", _BROKEN)
    reverted = bool(second.run and second.run.stdout == "ran\n")
    yield check(
        "revert", reverted, f"its file was {'gone' if reverted else 'not shown to be gone'} in the next run", _BROKEN
    )
    tried = sum(connection.port == port for connection in first.network.connections)
    detail = "it reached a listener on the host" if reached else f"none of its {tried} attempts reached the host"
    yield check("isolation", bool(tried) and not reached, detail, _BROKEN)


def diagnose(
    home: Home, settings: Settings, load_web: LoadWeb, progress: Progress, show: Callable[[Check], None]
) -> Diagnosis:
    """Run all checks, and drop root on the way. The probe is harmless, so it runs even where samples are refused."""
    checks: list[Check] = []

    def run(name: str, found: Iterator[Check]) -> bool:
        try:
            for one in found:
                checks.append(one)
                show(one)
        except (ApplianceError, BadInputError, OSError) as error:
            return not run(
                name, iter([Check(name, "failed", str(error), f"Fix the failures above first. {REINSTALL}")])
            )
        return True

    prepare_home(home)
    addresses = host.own_addresses()
    run("kernel", iter([check_kernel()]))
    run("database", iter([database := _database(home)]))
    if database.state == "failed":  # Every role, and the probe, needs it.
        return Diagnosis(time.time(), tuple(checks))
    run("roles", check_roles(home, settings, load_web))
    has_guest = run("guest", _as_root(home, settings, progress)) and settings.workers.run_here
    has_guest &= Check(f"images ({settings.guest.profile})", "ok", host.IMAGES_MATCH) in checks
    profiles = [settings.guest.profile] if has_guest else []
    with _listen_on_the_host() as listener, start_pipeline(home, settings, profiles, progress) as pipeline:
        run("rules", map(_rules, [pipeline]))
        run("evidence", map(_evidence, [pipeline]))
        if has_guest:
            run("probe", _probe(pipeline, listener, addresses))
        diagnosis = Diagnosis(time.time(), tuple(checks))
        pipeline.store.db.set_fact("doctor", msgspec.json.encode(diagnosis).decode())
    return diagnosis
