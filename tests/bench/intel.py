"""Lists, the package gate, and lock files that share results."""

import hashlib
import random
import statistics
import time

from blastcell.config.settings import Home
from blastcell.model.intel.values import Value
from blastcell.rule_sets.lists import read_lists
from tests.appliance import ONLY_READING, blocking
from tests.bench.measuring import show, target
from tests.builders.containers import as_wheel
from tests.intel import installers
from tests.serving import Service, free_port
from tests.supply import things
from tests.supply.conftest import build
from tests.supply.mirror import Mirror

ROUNDS = 15
LOOK_UPS = 20_000


def _digest(number):
    return hashlib.sha256(b"%d" % number).hexdigest()


def _timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def look_ups(appliance):
    """looking up hashes, half of them listed, in lists of ten thousand and of ten million"""
    for size in (10_000, 10_000_000):
        with (path := appliance.folder / "hashes.txt").open("w") as file:
            file.writelines(f"{_digest(number)}\n" for number in range(size))
        done, seconds = _timed(appliance.run, "intel", "import", path, "--name", size)
        assert done.returncode == 0, done.stderr
        print(f"  importing {size:,} took {seconds:.1f} s")
    draw = random.Random(1)

    def microseconds(stored):
        values = [Value("sha256", _digest(draw.randrange(2 * stored.info.size))) for _ in range(LOOK_UPS)]
        found, seconds = _timed(lambda: sum(one in stored for one in values))
        assert 0.45 < found / LOOK_UPS < 0.55
        return 1e6 * seconds / LOOK_UPS

    both = sorted(read_lists(Home(appliance.home, appliance.home))[0], key=lambda one: one.info.size)
    small, large = map(statistics.median, zip(*([*map(microseconds, both)] for _ in range(ROUNDS)), strict=True))
    print(f"  one look-up: {small:.2f} and {large:.2f} microseconds")
    return [target("ten million against ten thousand", large / small, at_most=2)]


def package_gate(appliance):
    """installing a package of 1 MB that has passed before, through the gate and from the mirror"""
    build(appliance, "python", "node")
    port = free_port()
    text = random.Random(1).randbytes(1_000_000).hex("\n", 40).encode()
    met = []
    with Mirror() as mirror:
        direct = f"http://127.0.0.1:{mirror.server_port}"
        mirror.add_python("plain-1.0-py3-none-any.whl", as_wheel("plain", {"plain.py": b"", "plain.txt": text}))
        mirror.add_node(*things.node_package({"plain.txt": text}, name="standin-plain"))
        gate = f'[gates.packages]\nlisten = "127.0.0.1:{port}"\nclients = ["127.0.0.1"]\n'
        settings = mirror.settings().replace("hosts = [", f'hosts = ["127.0.0.1:{mirror.server_port}", ')
        mirror.site["/npm/standin-plain"] = mirror.site["/npm/standin-plain"].replace(
            mirror.origin.encode(), direct.encode()
        )
        mirror.site["/pypi/simple/plain/"] = mirror.site["/pypi/plain/"].replace(b"../../", b"/")
        appliance.configure(ONLY_READING + settings + gate)
        clients = (
            (installers.pip, "pypi", "plain"),
            (installers.uv, "pypi", "plain"),
            (installers.npm, "npm", "standin-plain"),
        )
        with Service(appliance, slots=1) as service:
            for install, area, name in clients:
                urls = (f"{direct}/{area}", f"http://127.0.0.1:{port}/{area}")
                assert install(urls[1], name).returncode == 0
                service.wait_until_warm()
                rounds = [[_timed(install, url, name) for url in urls] for _ in range(ROUNDS)]
                assert all(done.returncode == 0 for pair in rounds for done, _ in pair)
                plain, gated = (
                    show(f"{install.__name__}, {way}", [pair[at][1] for pair in rounds])
                    for at, way in enumerate(("from the mirror", "through the gate"))
                )
                met.append(target(install.__name__, gated / plain, at_most=1.3))
    return met


def lock_file(appliance):
    """a lock file of 200 small wheels, and then again with 5 of them changed"""
    build(appliance, "python")
    with Mirror() as mirror:

        def pin(number, version):
            name = f"standin{number}"
            wheel = as_wheel(name, {f"{name}.py": b"NUMBER = %d\n" % number}, version=version)
            return f"{name}=={version} --hash={mirror.add_python(f'{name}-{version}-py3-none-any.whl', wheel)}\n"

        first = [pin(number, "1.0") for number in range(200)]
        second = [pin(number, "1.1") for number in range(5)] + first[5:]
        appliance.configure(ONLY_READING + mirror.settings())
        with Service(appliance, slots=None) as service:
            service.wait_until_warm()
            times = []
            for pins in (first, second):
                report, seconds = _timed(service.report, service.submit("".join(pins), "requirements.txt"), 7200)
                assert (report["verdict"], report["totals"]["children"]) == ("clean", 200), blocking(report)
                times.append(seconds)
    print(f"  {times[0]:.0f} s, and then {times[1]:.1f} s")
    return [target("again with 5 changed", times[1] / times[0], at_most=0.05)]
