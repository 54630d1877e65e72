"""Gives a Python sample the platform, the machine size and the random draws of a variation.

Python's own libraries and pip are told the truth, since they would not work otherwise.
"""

import os
import sys

PLATFORMS = {"windows": ("win32", "nt", "Windows"), "macos": ("darwin", "posix", "Darwin")}


def disguise(module, **answers):
    """Make a module's attributes give these answers, but only to the sample's own code."""

    class Disguised(type(module)):
        def __getattribute__(self, name):
            if name in answers and not sys._getframe(1).f_code.co_filename.startswith(("/usr/lib/", "<frozen")):
                return answers[name]
            return super().__getattribute__(name)

    module.__class__ = Disguised


if name := os.environ.get("VARIED_PLATFORM"):
    import platform

    short_name, family, system = PLATFORMS[name]
    disguise(sys, platform=short_name)
    disguise(os, name=family)
    disguise(platform, system=lambda: system, platform=lambda **_: system)

if count := os.environ.get("VARIED_PROCESSORS"):
    disguise(os, sched_getaffinity=lambda _: set(range(int(count))))

if "VARIED_DRAW" in os.environ:
    import random
    import secrets

    fraction = float(os.environ["VARIED_DRAW"])

    def among(options):
        return options[int(fraction * len(options))]

    disguise(
        random,
        random=lambda: fraction,
        uniform=lambda low, high: low + fraction * (high - low),
        randint=lambda low, high: among(range(low, high + 1)),
        randrange=lambda *bounds: among(range(*bounds)),
    )
    disguise(secrets, randbelow=lambda high: among(range(high)))
