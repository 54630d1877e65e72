"""Reading an unpacked container image, as `docker save` or OCI lays it out."""

import json
import os
from typing import NamedTuple

SOURCE = "/var/lib/image/source"
ROOT = "/var/lib/image/root"


class Image(NamedTuple):
    layers: list  # their paths
    facts: dict


def _path(name):
    path = os.path.realpath(f"{SOURCE}/{name}")
    if not path.startswith(f"{SOURCE}/"):
        raise ValueError(f"{name} lies outside the image")
    return path


def _read(name):
    with open(_path(name), "rb") as file:
        return json.load(file)


def _blob(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


def _in_index(index):
    """Yield the images in an index, without its attestations and the platforms whose content was not saved."""
    for descriptor in index["manifests"]:
        manifest = _read(_blob(descriptor)) if os.path.exists(_path(_blob(descriptor))) else {}
        if "manifests" in manifest:
            yield from _in_index(manifest)
        elif "config" in manifest and descriptor.get("platform", {}).get("os") != "unknown":
            yield Image([_path(_blob(layer)) for layer in manifest["layers"]], _read(_blob(manifest["config"])))


def images():
    """List the images, with those for this guest's CPU first."""
    found = list(_in_index(_read("index.json"))) if os.path.exists(_path("index.json")) else []
    for one in _read("manifest.json") if os.path.exists(_path("manifest.json")) else ():
        image = Image([_path(layer) for layer in one["Layers"]], _read(one["Config"]))
        if image not in found:
            found.append(image)
    return sorted(found, key=lambda image: image.facts.get("architecture") != "amd64")


def origins(image):
    """List each layer's digest and the instruction that made it."""
    digests = image.facts.get("rootfs", {}).get("diff_ids") or []
    made_by = [step.get("created_by", "") for step in image.facts.get("history") or () if not step.get("empty_layer")]
    unknown = [""] * len(image.layers)
    return list(zip(digests + unknown, made_by + unknown, strict=False))[: len(image.layers)]
