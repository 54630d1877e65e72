"""Prometheus metrics: the state of things, then what the pipeline has counted."""

import contextlib
from collections import Counter
from typing import get_args, get_type_hints

from apiflask import APIBlueprint
from flask import Response
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from blastcell.model.api import SlotState
from blastcell.model.errors import ApplianceError
from blastcell.model.pipeline_requests import ShowMetrics
from blastcell.store.history.retention import stored_bytes
from blastcell.store.notices import Notices
from blastcell.store.pipeline_socket import ask

from . import _appliance as appliance
from ._backend import backend

routes = APIBlueprint("metrics", __name__, enable_openapi=False)


@routes.get("/metrics")
def metrics() -> Response:
    store = backend().store
    status = appliance.status()
    registry = CollectorRegistry()
    counted = ""
    slots = Counter[str](slot.state for slot in (status.pool.slots if status.pool else ()))
    sessions = Counter[str](record.status for record in store.sessions.open())
    plain = {
        "pipeline_up": ("Whether the pipeline answers", status.pool is not None),
        "judging": ("Analyses that have run, and have no report yet", status.pool.judging if status.pool else 0),
        "queue_size": ("How many analyses the queue holds", status.queue_size),
        "disk_free_bytes": ("Free space for the data folder", status.disk_free_bytes),
        "disk_total_bytes": ("Size of the data folder's disk", status.disk_total_bytes),
        "stored_bytes": ("Size of the stored analyses", stored_bytes(store)),
        "notices_waiting": ("Notices that a receiver has yet to take", Notices(store.db).waiting()),
    }
    by_state = {
        "analyses": ("Analyses that have not ended", {"queued": status.queued, "running": status.running}),
        "slots": ("Slots of the pool", {state: slots[state] for state in get_args(get_type_hints(SlotState)["state"])}),
        "sessions": ("Open sessions", {state: sessions[state] for state in ("running", "paused")}),
    }
    for name, (description, value) in plain.items():
        Gauge(f"blastcell_{name}", description, registry=registry).set(value)
    for name, (description, values) in by_state.items():
        gauge = Gauge(f"blastcell_{name}", description, ["state"], registry=registry)
        for state, value in values.items():
            gauge.labels(state).set(value)
    workers = status.pool.workers if status.pool else ()
    up = Gauge("blastcell_worker_up", "Whether a worker answers", ["worker"], registry=registry)
    running = Gauge("blastcell_worker_running", "Jobs that a worker has", ["worker"], registry=registry)
    for worker in workers:
        up.labels(worker.name).set(worker.up)
        running.labels(worker.name).set(worker.running)
    with contextlib.suppress(ApplianceError):
        counted = ask(backend().home, ShowMetrics(), str, 2)
    return Response(
        generate_latest(registry).decode() + counted, content_type="text/plain; version=0.0.4; charset=utf-8"
    )
