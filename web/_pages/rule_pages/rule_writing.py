"""Writing a rule: trying it on the latest analyses, hunting with it through all, and saving it."""

from apiflask import APIBlueprint
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from blastcell.model.errors import BadInputError, ConflictError, NotAllowedError, NotFoundError
from blastcell.model.rules import BUILT_IN, RuleFile, set_of, suffix_for
from blastcell.rule_sets import policy
from blastcell.rule_sets.sets import LOCAL, local_file_name, write_rule_file
from blastcell.store.history.hunts import reported
from blastcell.store.history.search import count_matches

from ... import _appliance as appliance
from ... import _hunts as hunts
from ... import _inputs as inputs
from ..._access import account, actor, find_analyses, needs, viewer
from ..._backend import backend

routes = APIBlueprint("rule_writing", __name__, enable_openapi=False)
_TRIED = 25


def _find_file(label: str) -> RuleFile | None:
    return next((file for file in backend().rule_files.current().files if file.label == label), None)


def _edited() -> RuleFile | None:
    """Return the file that the editor was opened on. Only a loaded file can be named, so its path is safe."""
    if "file" not in request.args:
        return None
    if file := _find_file(request.args["file"]):
        return file
    raise NotFoundError("No rule file in force has that name.")


def _put_in_force(file: RuleFile, action: str) -> list[str]:
    """Save a rule file, and return the ids of its rules."""
    home = backend().home
    write_rule_file(home, file)
    backend().store.audit.add(actor(), action, file.label)
    rules = appliance.rules().items
    policy.forget_rules(home, file.set, {rule.id for rule in rules})
    return [rule.id for rule in rules if rule.file == file.label]


def _save(text: str) -> str:
    """Save the editor's text, and return the address of its first rule."""
    if not account().may("admin"):
        raise NotAllowedError("Only an admin can save a rule. Start a hunt with it, and they can save it from there.")
    names = {rule.id.rpartition(":")[2] for rule in appliance.check_rules(text)}
    file = _edited()
    if file is None or file.set == BUILT_IN:
        file = RuleFile(LOCAL, local_file_name(request.form.get("name", "").strip() or min(names)[:64], text), text)
        if _find_file(file.label):
            raise ConflictError(f"There is already a file {file.label}. Give another name, or edit that one.")
    elif file.is_yara != (suffix_for(text) == ".yar"):
        raise BadInputError(f"{file.label} cannot change between YARA and Sigma. Save that as a new file.")
    for rule in appliance.rules().items:
        if set_of(rule.id) == file.set and rule.file != file.label and rule.id.rpartition(":")[2] in names:
            raise ConflictError(f"{rule.id} is already in {rule.file}. Give this rule another name.")
    saved = _put_in_force(replace(file, text=text), "saved rules")
    flash(f"Saved as {file.label}. It is in force for whatever is judged from now on.")
    return url_for("rules.rule", name=saved[0]) if saved else url_for("rules.listing")


def _page(text: str, **more: object) -> str:
    file = _edited()
    is_own = file is not None and file.set != BUILT_IN
    return render_template("rule_trial.html", text=text, file=file if is_own else None, most=_TRIED, **more)


@routes.get("/rule-trial")
@needs("analyst")
def editor() -> str:
    file = _edited()
    if hunt := request.args.get("hunt", 0, int):
        return _page(hunts.own_hunt(hunt).text)
    return _page(file.text if file else "")


@routes.post("/rule-trial")
@needs("analyst")
def submit() -> ResponseReturnValue:
    text = request.form["text"].replace("\r\n", "\n").removeprefix("\ufeff")
    query = request.form.get("q", "")
    try:
        if request.form.get("do") == "save":
            return redirect(_save(text), 303)
        if request.form.get("do") == "hunt":
            return redirect(url_for(".hunt", hunt=hunts.start(text, query).id), 303)
        found, _ = find_analyses(reported(query), _TRIED)
        trials = appliance.try_rules(text, [one.id for one in found])
    except BadInputError as error:
        return _page(text, problem=str(error))
    return _page(text, trials=trials, total=count_matches(backend().store.db, reported(query), viewer()))


@routes.post("/rule-files/remove")
@needs("admin")
def remove_file() -> ResponseReturnValue:
    file = _edited()
    if file is None or file.set == BUILT_IN:
        raise BadInputError("A shipped rule cannot be removed. Switch it off instead.")
    _put_in_force(replace(file, text=""), "removed rules")
    flash(f"{file.label} is removed.")
    return redirect(url_for("rules.listing"), 303)


@routes.get("/hunts")
@needs("analyst")
def listing() -> str:
    stored = backend().store.hunts
    return render_template("hunts.html", hunts=[*map(stored.describe, stored.all(viewer()))])


@routes.get("/hunts/<int:hunt>")
@needs("analyst")
def hunt(hunt: int) -> str:
    stored = backend().store.hunts
    record = hunts.own_hunt(hunt)
    query = inputs.load(inputs.PageQuery, request.args)
    results = stored.results(record, query["limit"], query.get("after"))
    return render_template("hunt.html", hunt=stored.describe(record), results=results)


@routes.post("/hunts/<int:hunt>/stop")
@needs("analyst")
def stop(hunt: int) -> ResponseReturnValue:
    backend().store.hunts.end(hunts.own_hunt(hunt), "stopped")
    return redirect(url_for(".hunt", hunt=hunt), 303)
