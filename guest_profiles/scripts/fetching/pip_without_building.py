"""Has pip resolve and download, without running a line of any package.

pip would build a source package to learn what it needs. Here that is read from its files instead, and this process
can start no program.
"""

import os
import re
import sys
import tempfile

from fetching import FetchError, complain, folder
from pip._internal.commands import create_command
from pip._internal.exceptions import DistributionNotFound, PipError
from pip._internal.metadata import select_backend
from pip._internal.operations import prepare
from pip._internal.utils.temp_dir import global_tempdir_manager, tempdir_registry
from pip._vendor.packaging.utils import canonicalize_name
from python_needs import requirements

MAX_MISSING = 20
STARTING_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system")
left_out = set()  # the names of what is attached, or cannot be had
prepare_with_building = prepare._get_prepared_distribution
all_dependencies = select_backend().Distribution.iter_dependencies


def refuse_programs(event, _):
    if event in STARTING_A_PROGRAM:
        raise PermissionError("no program is started while the mirror can be reached")


def is_wanted(needed):
    name = canonicalize_name(needed.name)
    if needed.url and name not in left_out:
        complain(f"{needed.name}: it is not to come from an index")
        left_out.add(name)
    return name not in left_out


def wanted_dependencies(distribution, extras=()):
    return filter(is_wanted, all_dependencies(distribution, extras))


def prepare_by_reading(package, *arguments):
    if package.link.is_wheel:
        return prepare_with_building(package, *arguments)
    version = re.fullmatch(r".*?-(\d[^-]*?)(\.tar(\.\w+)?|\.t\w+z|\.zip)", package.link.filename)
    if version is None:
        raise FetchError(f"{package.link.filename} has no version in its name")
    needs = [str(needed) for needed in requirements(package.local_file_path)]
    extras = set(re.findall(r'extra == "([^"]+)"', " ".join(needs)))
    lines = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {version[1]}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    lines += [f"Requires-Dist: {needed}" for needed in needs]
    package.metadata_directory = f"{tempfile.mkdtemp()}/{package.name.replace('-', '_')}-{version[1]}.dist-info"
    os.mkdir(package.metadata_directory)
    with open(f"{package.metadata_directory}/METADATA", "w") as file:
        file.write("\n".join(lines) + "\n")
    return package.get_dist()


class Pip:
    def __init__(self, index):
        self._options = ["--isolated", "--no-cache-dir", "--no-input", "--retries=1", "--timeout=60"]
        self._options += ["--progress-bar=off", f"--index-url={index}", f"--cert={os.environ['SSL_CERT_FILE']}"]
        if index.startswith("http:"):
            self._options.append(f"--trusted-host={index.split('/')[2]}")
        command = create_command("download")
        options, _ = command.parse_args(self._options)
        self.session = command._build_session(options)
        self.finder = command._build_package_finder(options, self.session)

    def _download(self, needs):
        command = create_command("download")
        options, arguments = command.parse_args([*self._options, f"--dest={folder('pypi')}", "--", *map(str, needs)])
        with command.main_context():
            command.tempdir_registry = command.enter_context(tempdir_registry())
            command.enter_context(global_tempdir_manager())
            command.verbosity = 0
            command.run(options, arguments)

    def download(self, needs):
        """Download them with all that they need. What the mirror lacks is reported, and the rest is still taken."""
        for _ in range(MAX_MISSING):
            try:
                if wanted := [needed for needed in needs if is_wanted(needed)]:
                    self._download(wanted)
            except DistributionNotFound as error:
                missing = re.fullmatch(r"No matching distribution found for (([\w.-]+).*)", str(error))
                if missing is None:
                    raise FetchError("the versions that it needs rule each other out") from error
                complain(f"{missing[1]}: the mirror has no such version for this guest")
                left_out.add(canonicalize_name(missing[2]))
            except PipError as error:
                raise FetchError(" ".join(str(error).split())) from error
            else:
                return
        raise FetchError(f"the mirror lacks {MAX_MISSING} or more of the packages that it needs")


sys.addaudithook(refuse_programs)
prepare._get_prepared_distribution = prepare_by_reading
select_backend().Distribution.iter_dependencies = wanted_dependencies
