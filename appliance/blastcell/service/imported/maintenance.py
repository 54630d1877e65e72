"""The service's imported machines: offering the accepted ones, and letting an admin work on one through its screen."""

import contextlib
import threading
import time

from blastcell.config.imported import imported_names, load_imported
from blastcell.model.errors import ApplianceError, BadInputError, ConflictError, NotFoundError
from blastcell.model.guest import imported as requests
from blastcell.model.guest.imported import MachineState
from blastcell.process.log import log
from blastcell.running.screenshots import Camera
from blastcell.service._scheduling.sizing import has_memory_for
from blastcell.service.imported.acceptance import describe_result, examine_newest
from blastcell.service.imported.snapshots import OpenMachine
from blastcell.service.pipeline import Pipeline
from blastcell.slot.imported import MachineFolder, read_snapshot

_LOOK_SECONDS = 0.1
_OTHER_ACCELERATOR = "Its snapshot was made with another accelerator than this host now has. Take a new one."


def _cds_of(folder: MachineFolder) -> tuple[str, ...]:
    return tuple(sorted(path.name for path in folder.cds.glob("[!.]*")))


class _Maintenance:
    """One machine, from being opened until its snapshot is tested or its changes are discarded."""

    def __init__(self, pipeline: Pipeline, folder: MachineFolder) -> None:
        self._pipeline = pipeline
        self._folder = folder
        self._wanted = ""
        self.step = ""
        self.problem = ""
        self.is_over = False
        with contextlib.ExitStack() as opened:
            self._lock = opened.enter_context(contextlib.ExitStack())
            self._lock.enter_context(folder.locked())
            self._running = opened.enter_context(contextlib.ExitStack())
            cds = _cds_of(folder)
            self._machine = OpenMachine(pipeline, folder, resumes=True, has_a_cd=bool(cds))
            self._running.callback(self._machine.close)
            slot = self._machine.slot
            self._camera = self._running.enter_context(contextlib.closing(Camera(pipeline.context, slot)))
            self._running.enter_context(pipeline.context.live_screens.showing(folder.name, slot, self._camera))
            if self._machine.awaits_a_cd:
                # A reset in place of the pause would hang SeaBIOS, if it came within milliseconds of power-on.
                self.insert(max(cds, key=lambda name: (folder.cds / name).stat().st_size))
                slot.resume()
            opened.pop_all()
        threading.Thread(target=self._work, daemon=True).start()

    def insert(self, cd: str) -> None:
        if cd not in _cds_of(self._folder):
            raise NotFoundError("That machine has no such CD.")
        with (self._folder.cds / cd).open("rb") as image:
            self._machine.slot.insert_cd(image)

    def reset(self) -> None:
        self._machine.slot.operate("reset")

    def end(self, how: str) -> None:
        """Take a snapshot or discard the changes, in the machine's own thread."""
        if how == "snapshot":
            self._machine.require_room()
        self.step = "Saving it" if how == "snapshot" else "Discarding the changes"
        self._wanted = how

    def _tell(self, step: str) -> None:
        self.step = step
        log("guest", profile=self._folder.name, step=step)

    def _work(self) -> None:
        try:
            with self._lock:
                with self._running:
                    while not self._wanted:
                        if self._machine.slot.has_died():
                            raise ApplianceError("It stopped unexpectedly.")
                        self._camera.look()
                        time.sleep(_LOOK_SECONDS)
                    if self._wanted == "snapshot":
                        self._machine.save()
                if self._wanted == "snapshot":
                    examine_newest(self._pipeline, self._folder, self._tell)
                    self._pipeline.offer_machines()
        except (ApplianceError, BadInputError, OSError) as error:
            self.problem = f"The last changes to it are lost. {error}"
        finally:
            self.is_over = True


class Machines:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._home = pipeline.store.home
        self._latest: dict[str, _Maintenance] = {}

    def _state(self, name: str) -> MachineState:
        folder = MachineFolder(self._home, name)
        versions = folder.versions()
        snapshot = read_snapshot(versions[0]) if versions else None
        is_offered = name in self._pipeline.guests
        notes = [describe_result(snapshot) if versions else "It has no disk on this host. Import it again."]
        if snapshot and snapshot.is_accepted != is_offered:
            is_foreign = snapshot.machine.accelerator != self._pipeline.accelerator
            notes += ["An earlier snapshot is offered."] if is_offered else [_OTHER_ACCELERATOR] * is_foreign
        description = ""
        try:
            profile = load_imported(self._home, name)
            description = profile.description
            if snapshot and snapshot.profile != profile:
                notes.append("Its settings have changed, and apply from the next snapshot.")
        except BadInputError as error:
            notes.append(str(error))
        work = self._latest.get(name)
        if work is None or work.is_over:
            result = " ".join(filter(None, (work.problem if work else "", *notes)))
            return MachineState(name, description, is_offered, result, cds=_cds_of(folder))
        result = "" if work.step else " ".join(notes)
        activity = "working" if work.step else "open"
        return MachineState(name, description, is_offered, result, activity, work.step, _cds_of(folder))  # type: ignore[arg-type]

    def _open(self, name: str) -> None:
        if name not in imported_names(self._home):
            raise NotFoundError("There is no imported machine of that name.")
        guest = self._pipeline.guests.get(name)
        if guest and not has_memory_for(guest.machine):
            raise ConflictError("The host has too little free memory to open it just now.")
        self._latest[name] = _Maintenance(self._pipeline, MachineFolder(self._home, name))

    def _maintain(self, request: requests.Maintain) -> None:
        work = self._latest.get(request.machine)
        is_open = work is not None and not work.is_over and not work.step
        if request.action == "open":
            if not is_open:
                self._open(request.machine)
        elif not (work and is_open):
            raise ConflictError("That machine is not open for maintenance.")
        elif request.action == "insert":
            work.insert(request.cd)
        elif request.action == "reset":
            work.reset()
        else:
            work.end(request.action)

    def answer(self, request: requests.MachineRequest) -> object:
        screens = self._pipeline.context.live_screens
        match request:
            case requests.ListMachines():
                return [self._state(name) for name in imported_names(self._home)]
            case requests.ShowGuestScreen():
                return screens.get(request.of).view(request.seen, request.seconds)
            case requests.UseGuestScreen():
                screens.get(request.of).use(request.actions)
            case requests.FinishRun():
                screens.get(request.analysis).is_finished = True
            case requests.Maintain():
                self._maintain(request)
        return None
