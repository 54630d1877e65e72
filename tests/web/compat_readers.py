"""The keys that clients of Cuckoo and CAPE read in their reports."""

# What each client reads. [] stands for every entry of a list that must have one; ? for a list that may be empty.
CUCKOO_READERS = {
    "IntelOwl": """network.http[].uri network.domains[].ip network.domains[].domain target.file.yara[].name
        signatures[].name signatures[].description signatures[].severity signatures[].marks network.dns[] info.score
        info.id info.machine static debug behavior.generic behavior.apistats behavior.processtree target.file.type""",
    "Cortex": """signatures[].description target.file.type target.file.yara[].name target.file.yara[].meta malscore
        info.score network.domains[].ip network.domains[].domain network.http[].uri""",
    "MISP": """info.score info.duration info.machine.started_on info.machine.name info.machine.label target.category
        target.file.name network.http[].host network.http[].method network.http[].uri network.http[].user-agent
        network.http[].count network.http[].port network.tcp[].src network.tcp[].dst network.tcp[].sport
        network.tcp[].dport network.tcp[].time network.udp[].dst network.dns[].request network.dns[].answers?.type
        network.dns[].answers?.data signatures[].description signatures[].marks[].type signatures[].ttp
        behavior.processtree[].pid behavior.processtree[].ppid behavior.processtree[].process_name
        behavior.processtree[].command_line behavior.processtree[].children screenshots? dropped[].path dropped[].name
        dropped[].filepath dropped[].sha256 dropped[].yara dropped[].pids buffer?""",
    "XSOAR": "info target metadata network signatures",
}
CAPE_READERS = {
    "Assemblyline": """info.id info.started info.ended info.duration info.version info.route info.options
        info.machine.manager debug.errors debug.log signatures[].name signatures[].severity signatures[].description
        signatures[].categories signatures[].families signatures[].references signatures[].data
        behavior.processes[].process_id behavior.processes[].parent_id behavior.processes[].process_name
        behavior.processes[].module_path behavior.processes[].first_seen behavior.processes[].environ.CommandLine
        behavior.processes[].calls?.api behavior.processes[].calls?.category
        behavior.processes[].calls?.arguments[].name
        network.dns network.tcp network.udp network.http network.https network.http_ex network.https_ex CAPE.payloads
        CAPE.configs""",
    "XSOAR": " ".join(
        f"target.file.{key}" for key in ("name", "path", "size", "crc32", "sha1", "sha256", "ssdeep", "type")
    ),
    "capecli": "signatures[].name signatures[].description signatures[].severity",
}


def assert_has(document, paths):
    for path in paths.split():
        values = [document]
        for step in path.split("."):
            values = [value[step.rstrip("[]?")] for value in values]
            if step.endswith(("[]", "?")):
                assert step.endswith("?") or all(values), path
                values = [entry for value in values for entry in value]
