"""The state of the appliance, and the rules in force."""

import contextlib
import importlib.metadata
import shutil

from blastcell.model._api import ApplianceStatus, PoolState, RuleList
from blastcell.model._asks import CompileRules, ShowPool
from blastcell.model._errors import ApplianceError
from blastcell.model._machine import EMULATION_WARNING
from blastcell.store._pipeline_socket import ask
from blastcell.store._rule_files import compiled_folder, read_catalogue

from ._backend import backend


def pool_state() -> PoolState:
    return ask(backend().home, ShowPool(), PoolState, 2)


def status() -> ApplianceStatus:
    shared, pool, warnings = backend(), None, []
    try:
        pool = pool_state()
    except ApplianceError as error:
        warnings.append(str(error))
    try:
        shared.submissions.require_disk()
    except ApplianceError as error:
        warnings.append(str(error))
    if pool and pool.accelerator == "tcg":
        warnings.append(EMULATION_WARNING)
    disk = shutil.disk_usage(shared.home.store)
    return ApplianceStatus(
        version=importlib.metadata.version("blastcell"),
        pool=pool,
        queued=shared.queue.count("queued"),
        running=shared.queue.count("running"),
        queue_size=shared.settings.queue.size,
        disk_free_bytes=disk.free,
        disk_total_bytes=disk.total,
        warnings=tuple(warnings),
    )


def rules() -> RuleList:
    """The pipeline is asked only when the rule files have changed since it last compiled them."""
    shared = backend()
    digest = shared.rule_files.current()[1]
    with contextlib.suppress(FileNotFoundError):
        return _compiled(digest)
    return _compiled(ask(shared.home, CompileRules(), str, shared.settings.limits.stage_seconds))


def _compiled(digest: str) -> RuleList:
    catalogue = read_catalogue(compiled_folder(backend().home, digest))
    return RuleList(digest, catalogue.rules, catalogue.problems)
