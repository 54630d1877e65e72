"""Every kind of gap. `python -m tests.gaps_page` writes docs/gaps.md from this table."""

import re

from msgspec import Struct
from msgspec.structs import replace

from blastcell.model.results.proofs import ProofName
from blastcell.model.results.report import Gap


class GapKind(Struct, frozen=True):
    """A kind of gap. `proof` names the proof that it affects, or is None if it can affect any."""

    name: str
    proof: ProofName | None
    blocks: bool
    sentence: str
    advice: str

    def gap(self, detail: str = "") -> Gap:
        """Make a gap of this kind. `detail` is a further sentence about this particular case."""
        return Gap(self.name, f"{self.sentence} {detail}".strip(), self.blocks, self.advice)


KINDS: dict[str, GapKind] = {}


def _register(kind: GapKind) -> GapKind:
    if kind.name in KINDS:
        raise ValueError(f"The gap {kind.name} is defined twice.")
    KINDS[kind.name] = kind
    return kind


def _blocking(name: str, proof: ProofName | None, sentence: str, advice: str) -> GapKind:
    return _register(GapKind(name, proof, blocks=True, sentence=sentence, advice=advice))


def _note(name: str, proof: ProofName, sentence: str, advice: str) -> GapKind:
    return _register(GapKind(name, proof, blocks=False, sentence=sentence, advice=advice))


def with_advice(gap: Gap) -> Gap:
    """Add the advice of its kind to a gap that an earlier version stored without any."""
    if gap.advice or gap.kind not in KINDS:
        return gap
    return replace(gap, advice=KINDS[gap.kind].advice)


_RUN_AGAIN = "Run it again. If the same happens, treat the sample as suspect."
_IN_A_SESSION = "Open a session with the sample, and"
_READ_ERRORS = (
    "Read the error output in the report. Attach missing files, or set the arguments or user that it expects."
)

# Read
ADAPTED = _note(
    "adapted",
    "read",
    "A copy of the sample was changed so that it could run.",
    "No action is needed. The stored sample is unchanged.",
)
ARCHIVE_LIMIT = _blocking(
    "archive_limit",
    "read",
    "The archive is too large or too deeply nested, so only part of it was unpacked.",
    "Select the files to run, or ask an admin to raise the limit.",
)
LOCKED = _blocking("locked", "read", "A password-protected file was not analysed.", "Enter the password to continue.")
WRONG_PASSWORD = _note(
    "wrong_password", "read", "The password that you entered is wrong.", "Check its case and spaces, and run it again."
)
STAGE_UNUSED = _note(
    "stage_unused",
    "ran",
    "You supplied content for a URL, but the sample never requested that URL.",
    "Give the URL exactly as the sample asks for it, query included, and run it again.",
)
MEMBER_REFUSED = _blocking(
    "member_refused",
    "read",
    "Some files in the archive were not unpacked.",
    f"{_IN_A_SESSION} unpack and start it there.",
)
MEMBER_DAMAGED = _blocking(
    "member_damaged",
    "read",
    "Part of the archive is damaged or missing.",
    "Get an intact copy. Submit all the volumes of a split archive together.",
)
UNREAD_DATA = _blocking(
    "unread_data",
    "read",
    "The file has extra data outside its listed contents. That data was scanned, but not run.",
    "Run it again as an archive (launcher: unpack), then select that data and choose how to run it.",
)
MAIL_NOT_READ = _blocking(
    "mail_not_read",
    "read",
    "Part of the e-mail was not read.",
    "Look at that part, and submit it as a file of its own.",
)
MAIL_ENCRYPTED = _blocking(
    "mail_encrypted",
    "read",
    "The e-mail is encrypted, so only its headers were read.",
    "Have its recipient save it decrypted, and submit that.",
)
DOCUMENT_NOT_READ = _blocking(
    "document_not_read",
    "read",
    "Part of a document was not read.",
    "Get an intact copy if it is damaged. Otherwise examine that part with a tool for its type.",
)
READING_LIMIT = _blocking(
    "reading_limit",
    "read",
    "The mail or document is too large or too complex, so only part of it was read.",
    "Submit it in parts, or ask an admin to raise the limit.",
)
OTHER_READING = _blocking(
    "other_reading",
    "read",
    "Its file name suggests another type than its content does, and it was not run as that type.",
    "Do not open it on your own computer. Run it again as the type that its name suggests, if that is offered.",
)
NOT_STAGED = _blocking(
    "not_staged",
    "read",
    "Blastcell has no internet access, so the sample got a placeholder instead of what it requested.",
    "Download the real content on a safe machine, and run the sample again with that file as the URL's content.",
)
STATIC_FAILED = _blocking(
    "static_failed",
    "read",
    "The file's structure could not be fully read.",
    "It is damaged, or malformed on purpose. Get an intact copy if there is one.",
)
STILL_PACKED = _note(
    "still_packed",
    "read",
    "The program is packed or is an installer, and could not be fully unpacked.",
    "Look at its memory dumps and at the files that it wrote.",
)

# Ran
NOT_RUN = _blocking(
    "not_run",
    "ran",
    "The sample was not run.",
    "If it is a program or a script, run it again and choose its type. Otherwise examine it with another tool.",
)
MEMBER_NOT_RUN = _blocking(
    "member_not_run",
    "ran",
    "Some of the files inside it were not run.",
    "Select them, choose their type if necessary, and run it again.",
)
DIGEST_NOT_CHECKED = _blocking(
    "digest_not_checked",
    "read",
    "The lock file has checksums that only Yarn can make, so the mirror's packages were taken by name and version.",
    "Write it again with Yarn 4 and compressionLevel 0, its default. Or install from the mirror with an empty cache.",
)
NO_DESKTOP_ADVICE = "Pages, documents and Windows scripts are opened once an admin builds the desktop guest."
IMAGE_NOT_STARTED = _blocking(
    "image_not_started",
    "ran",
    "It is a container image, and its entry point was not started.",
    "Submit the image by itself, as one tar, with no launcher chosen.",
)
LINKS_NOT_FOLLOWED = _blocking(
    "links_not_followed",
    "ran",
    "It has links that were not opened, so what they lead to is unknown.",
    "Check the links in the report, and open the odd one in the desktop guest. "
    "An admin can name sites that need no visit in mail.trusted_domains.",
)
ASKS = _blocking(
    "asks",
    None,
    "It asks for money or credentials, and even an honest sender's mailbox can be taken over.",
    "Find out whether the recipient expected it. Confirm the request by a phone number that you already have.",
)
WORDS_NOT_READ = _note(
    "words_not_read",
    "read",
    "It was analysed for a check, which looks for code. What its words and pictures ask for was not read.",
    "Run it again to have that read too.",
)
NO_MODEL = _blocking(
    "no_model",
    "read",
    "The language model is not installed, so nothing has read what the text asks for.",
    "Read the text yourself. An admin can run: blastcell model build, then restart and rescore.",
)
SENDER_UNCONFIRMED = _blocking(
    "sender_unconfirmed",
    None,
    "Nothing confirms who sent it.",
    "Contact the apparent sender by phone, not by reply. An admin can name your mail servers in mail.provider and "
    "mail.servers, and have them record SPF, DKIM and DMARC above their Received line.",
)
OTHER_INTERPRETER = _blocking(
    "other_interpreter",
    "ran",
    "It ran in another interpreter, or with other options, than it was written for.",
    "Start it in a session, in a profile that has its own interpreter.",
)
BEST_EFFORT = _blocking(
    "best_effort",
    "ran",
    "This type of sample cannot be fully tested here, so a lack of findings does not mean that it is safe.",
    "Go by the findings if there are any. Otherwise examine it on the system that it was written for.",
)
RUN_SKIPPED = _blocking(
    "run_skipped",
    "ran",
    "It was not run, because its hash was on a list of known-good files. That no longer decides it.",
    "Run it again. To have a known-good file run, choose its type under Run as.",
)
KNOWN_GOOD = _note(
    "known_good",
    "ran",
    "It is clean because its SHA-256 is on a list of known-good files.",
    "To see what it does, run it again and choose its type under Run as.",
)
ONLY_A_LOG = _blocking(
    "only_a_log",
    "ran",
    "A log shows only what its machine was set to record, and whoever took that machine over could have changed it.",
    "Go by the findings if there are any. Submit the files that it names, to have them run.",
)
IMPORTED_GUEST = _blocking(
    "imported_guest",
    "whole",
    "It ran on an imported machine, where a sample can change the logs that tell on it. Such a run is never clean.",
    "Go by the findings if there are any, and by the processes, files, traffic and screenshots.",
)
NOT_LOGGED = _blocking(
    "not_logged",
    "ran",
    "The guest's logs do not show the sample starting.",
    "Look at the screenshots. The guest may have no program for it, or the sample may have cleared the logs.",
)
DISK_UNREAD = _blocking("disk_unread", "whole", "Not all that changed on the guest's disk could be read.", _RUN_AGAIN)
GUEST_MEMORY_CUT = _note(
    "guest_memory_cut",
    "whole",
    "The memory that the run used was scanned only in part.",
    "Ask an admin to raise memory_scan_mib in the machine's machine.toml.",
)
REBOOT_FOLLOWED = _note(
    "reboot_followed", "ended", "The guest restarted, and the run went on.", "Read what started after the restart."
)
LOG_UNREAD = _blocking(
    "log_unread",
    "whole",
    "Part of the log was not read.",
    "Export it again, or in smaller parts.",
)
UNRELATED_FINDINGS = _note(
    "unrelated_findings",
    "ran",
    "The findings in this log come from unrelated programs, so they do not add up to malicious.",
    "Look at the process behind each finding.",
)
RESTS_ON_SIGNATURE = _note(
    "rests_on_signature",
    "ran",
    "This verdict rests on the signature of a publisher that an admin trusts, and not on a complete run.",
    "No action is needed. An admin withdraws that trust with blastcell certificates remove, then rescores.",
)
BESIDE_A_SIGNED_FILE = _blocking(
    "beside_a_signed_file",
    "covered",
    "A signed program may take orders from the files beside it, and its signature does not cover those.",
    "Read those files, or get the program from its publisher without them.",
)
NOT_CALLED = _blocking(
    "not_called", "ran", "Only the library's constructors ran.", "Name the functions to call, as its arguments."
)
NOT_COPIED = _blocking(
    "not_placed",
    "ran",
    "The files that belong with the sample could not be copied into the guest.",
    f"{_IN_A_SESSION} unpack and start it there.",
)
NOT_STARTED = _blocking(
    "not_started", "ran", "The guest could not start it.", "Choose a profile that has its loader or interpreter."
)
NO_TRACE = _blocking(
    "no_trace", "ran", "The sample was not seen to start.", "Check its #! line, or run it again and choose its type."
)
SAMPLE_NOT_STARTED = _blocking(
    "sample_not_started", "ran", "The session's sample was never started.", "Start it, or submit it for analysis."
)
LOAD_FAILED = _blocking(
    "load_failed", "ran", "The sample could not load a library, module or file that it needs.", _READ_ERRORS
)
UNCAUGHT_ERROR = _blocking("uncaught_error", "ran", "An error stopped the sample before it finished.", _READ_ERRORS)
CRASHED_SAMPLE = _blocking("crashed_sample", "ran", "A process of the sample crashed.", _READ_ERRORS)
KILLED = _blocking(
    "killed",
    "ran",
    "A process of the sample was killed from outside, most likely for want of memory.",
    "Ask an admin to raise guest.memory_mib, and run it again.",
)
COMMAND_NOT_FOUND = _blocking(
    "command_not_found",
    "ran",
    "It tried to run a program that the guest lacks or cannot start.",
    "Attach the program, or choose a profile that has it.",
)
NO_INPUT = _blocking(
    "no_input", "ran", "It read its standard input, and was given none.", f"{_IN_A_SESSION} give it its input there."
)
SERVER_UNTESTED = _blocking(
    "not_spoken_to",
    "ran",
    "The sample listened on a port, but answered none of our test requests.",
    f"{_IN_A_SESSION} connect to it there.",
)
QUIC_UNANSWERED = _blocking(
    "quic_unanswered",
    "ran",
    "The sample contacted a server only over QUIC, which the simulated internet does not support.",
    "Check the hosts that it asked for, among the indicators.",
)
TLS_REFUSED = _blocking(
    "tls_refused",
    "ran",
    "It broke off TLS with the simulated internet, so what it would have sent is unknown.",
    "It may trust only its own certificates. Check the hosts that it asked for, among the indicators.",
)
MISSING_DEPENDENCY = _blocking(
    "missing_dependency",
    "ran",
    "A package that it depends on is missing.",
    "Attach what is missing, and run it again. Or ask an admin to name a mirror, and submit it to the service.",
)
NOT_FETCHED = _blocking(
    "not_fetched",
    "ran",
    "Something that the sample needs could not be downloaded.",
    "Attach what is missing, or ask an admin to check the mirror or the proxy. The service's log has each request.",
)
PHASES_NOT_RUN = _blocking(
    "phases_not_run",
    "ran",
    "Not all of its modules and entry points were tried.",
    "Give it a longer timeout, or try the rest in a session.",
)
NOT_OPENED = _blocking(
    "not_opened",
    "ran",
    "The page or document could not be fully displayed.",
    "Look at the screenshots. Submit a page together with the files that it loads, in one archive.",
)
NOT_ALL_TRIED = _blocking(
    "not_all_tried",
    "ran",
    "Some of its buttons, forms or features were not tried.",
    "Open a session on the desktop with the sample, and go through it by hand.",
)
LIVE_NETWORK = _note(
    "live_network",
    "ran",
    "The sample could reach real hosts, as requested.",
    "Their owners may have seen that the sample is being analysed, and may answer otherwise next time.",
)
FAKED_DOWNLOAD = _note(
    "faked_download",
    "ran",
    "The sandbox is offline, so the sample got a placeholder for what it downloaded.",
    "To see what the real file would do, download it on a safe machine, and run the sample again with it.",
)
NO_NETWORK = _note(
    "no_network",
    "ran",
    "The sample ran with the network switched off, as requested.",
    "Run it on the simulated network to see more.",
)
SLEEPS_CUT = _note(
    "sleeps_cut", "ran", "Long waits were cut short.", "If it asks a server for the time, run it with real sleeps."
)

# Ended
TIMEOUT = _blocking("timeout", "ended", "It was still active at its timeout.", "Give it a longer timeout.")
STILL_RUNNING = _blocking(
    "still_running",
    "ended",
    "A process that the sample started was still running.",
    "Give it a longer timeout. In a session, let all processes finish, or stop them, before you close it.",
)
CLOSED_PAUSED = _blocking(
    "closed_paused",
    "ended",
    "The session was closed while paused, so its processes' memory and open files were not scanned.",
    "Resume a session before you close it.",
)
JOBS_NOT_STARTED = _blocking(
    "jobs_not_started",
    "ended",
    "Not every job or service that it installed was started.",
    "Read them among its changed files, and start them in a session.",
)
_AFTER_BOOT = "Read what it changed: that is what would run at the next boot."
REBOOT = _blocking("reboot", "ended", "It asked for a reboot, and what would follow was not seen.", _AFTER_BOOT)
POWEROFF = _blocking("poweroff", "ended", "It asked to power off, and what would follow was not seen.", _AFTER_BOOT)
INTERRUPTED = _blocking(
    "interrupted", "ended", "The session was cut off. What was done before is kept.", "Do the work again in a new one."
)
BOOTED_AGAIN = _blocking(
    "booted_again",
    "whole",
    "The session was paused without its memory. What its guest ran while it booted again was not traced.",
    "Pause with the memory where the verdict matters.",
)
CLOSED = _note("closed", "ended", "The appliance closed the session.", "Open a new one to go on.")

# Covered
DORMANT_CODE = _blocking(
    "dormant_code",
    "covered",
    "It has code that matters, and that no run reached.",
    "Read that code in the report, or start it in a session.",
)
UNREADABLE_CODE = _blocking(
    "unreadable_code",
    "covered",
    "Some of its source could not be read.",
    "Ask its maker for the original source, or examine that file by hand.",
)
SOURCE_LIMIT = _blocking(
    "source_limit",
    "covered",
    "Not all of its source was read.",
    "Ask an admin to raise limits.source_mib, then rescore.",
)
VARIATIONS_SPENT = _blocking(
    "variations_spent",
    "covered",
    "There were more conditions to try than further runs are allowed.",
    "Ask an admin to raise limits.variations, and run it again.",
)
A_VARIATION = _blocking(
    "a_variation",
    "covered",
    "This is a further run of a sample, under other conditions than its first.",
    "Go by the verdict of the analysis that it belongs to.",
)
SCORE_CAPPED = _note(
    "score_capped",
    "covered",
    "This run forced a branch, started code that nothing starts, or planted a file, so it cannot give malicious.",
    "Read the code to see whether it could ever run by itself.",
)
ONLY_A_DIFF = _note(
    "only_a_diff",
    "covered",
    "It is a diff, so only the lines that it shows were read, and nothing was run.",
    "To have the change run in its surroundings, submit the whole repository as an archive.",
)

# Whole
CRASHED = _blocking("crashed", "whole", "The guest crashed or was stopped. What it did before is kept.", _RUN_AGAIN)
SILENT = _blocking(
    "silent", "whole", "The recording stopped unexpectedly. Everything before that point is kept.", _RUN_AGAIN
)
STARVED = _blocking(
    "starved",
    "whole",
    "The host was too busy to give the guest its CPU, so the sample may have given up on something.",
    "Run it again when the host is quieter, or ask an admin to lower service.slots.",
)
FLOODED = _blocking(
    "flooded",
    "whole",
    "The guest sent more data than can be recorded. Everything before that point is kept.",
    _RUN_AGAIN,
)
LOST_EVENTS = _blocking("lost_events", "whole", "Events were lost.", _RUN_AGAIN)
LOST_PACKETS = _blocking("lost_packets", "whole", "Packets were lost.", "Ask an admin to raise limits.capture_mib.")
CAPTURE_FAILED = _blocking(
    "capture_failed", "whole", "The packet capture failed.", "Ask an admin to run blastcell doctor."
)
_OPEN_THE_PCAP = "Download the pcap, and examine the rest there."
STREAM_CUT = _blocking("stream_cut", "whole", "Only the first 8 MiB of a connection was decoded.", _OPEN_THE_PCAP)
TRAFFIC_SKIPPED = _blocking("traffic_skipped", "whole", "There was too much traffic to decode it all.", _OPEN_THE_PCAP)
UNDECODED_PACKETS = _blocking("undecoded_packets", "whole", "It sent packets that cannot be decoded.", _OPEN_THE_PCAP)
INTERNET_FAILED = _blocking(
    "internet_failed", "whole", "The simulated internet failed, so the sample may have gone unanswered.", _RUN_AGAIN
)
DISK_FULL = _blocking(
    "disk_full", "whole", "The guest's disk was full, so writes failed.", "Ask an admin to raise guest.disk_growth_mib."
)
FILES_NOT_KEPT = _blocking(
    "files_not_kept",
    "whole",
    "Files that it wrote were not kept.",
    "Ask an admin to raise limits.kept_files and limits.kept_total_mib, and run it again.",
)
FILES_CUT = _blocking(
    "files_cut",
    "whole",
    "Files that it wrote were kept only in part.",
    "Ask an admin to raise limits.kept_file_mib, and run it again.",
)
LAYERS_NOT_KEPT = _note(
    "layers_not_kept",
    "whole",
    "Some of the image's own files were scanned and not kept.",
    "To try new rules on those, run it again.",
)
_MORE_MEMORY = "If the run had many processes, ask an admin to raise limits.memory_scan_mib."
PROGRAM_MEMORY_CUT = _blocking(
    "program_memory_cut",
    "whole",
    "The memory of one of the sample's own programs was scanned only in part.",
    _MORE_MEMORY,
)
MEMORY_CUT = _note("memory_cut", "whole", "The memory of an interpreter was scanned only in part.", _MORE_MEMORY)
OUTPUT_CUT = _note(
    "output_cut", "whole", "Its output was kept only in part.", "To read more, ask an admin to raise limits.output_kib."
)
SCREENSHOTS_CUT = _note(
    "screenshots_cut",
    "whole",
    "Not every change of the screen has a picture.",
    "Ask an admin to raise limits.screenshots.",
)
RELAYED = _note(
    "relayed", "whole", "What was sent inside TLS to hosts on the allowlist was not read.", "See those hosts' own logs."
)
IMAGE_DAMAGED = _blocking(
    "image_damaged",
    "whole",
    "The guest's image no longer matches its digests.",
    "Ask an admin to run blastcell doctor and rebuild the guest. Then run the sample again.",
)
_RESTORE_OR_RUN = (
    "Restore it from a backup, or run the sample again. An admin can check the rest with blastcell verify."
)
EVIDENCE_MISSING = _blocking("evidence_missing", "whole", "Evidence is missing from the store.", _RESTORE_OR_RUN)
EVIDENCE_DAMAGED = _blocking("evidence_damaged", "whole", "Evidence has changed since it was sealed.", _RESTORE_OR_RUN)
NO_DIGESTS = _note(
    "no_digests",
    "whole",
    "This evidence is from an earlier version, and has no digests to check it against.",
    "Run the sample again to get all of the current checks.",
)

# Judged
_MEND_AND_RESCORE = "Fix or remove that rule file, then rescore."
NO_RULES = _blocking("no_rules", "judged", "There are no rules in force.", "Switch the rules on, then rescore.")
SHIPPED_RULES_OFF = _blocking(
    "shipped_rules_off", "judged", "The shipped rules are switched off.", "Switch them on, then rescore."
)
RULE_OFF = _note(
    "rule_off", "judged", "A shipped rule matched, and an admin has switched it off.", "Switch it on, then rescore."
)
SUPPRESSED = _note(
    "excused",
    "judged",
    "A rule matched, and an analyst has called that a false alarm.",
    "If it is not one, withdraw the exception on the Rules page, then rescore.",
)
BROKEN_RULES = _blocking("broken_rules", "judged", "A rule file was left out.", _MEND_AND_RESCORE)
NOISY_RULE = _note("noisy_rule", "judged", "A rule's string matched too often to count.", _MEND_AND_RESCORE)
NOT_RECOGNISED = _note(
    "not_recognised",
    "judged",
    "Its capabilities or its configuration may be incomplete.",
    "Fix the rule or the extractor, or raise the limit, then rescore.",
)
CLAMD_SILENT = _blocking(
    "clamd_silent", "judged", "The virus scanner gave no result.", "Ask an admin to check clamd, then rescore."
)
SCAN_FAILED = _blocking(
    "scan_failed", "judged", "A scan did not finish.", "Remove slow rules or raise limits.stage_seconds, then rescore."
)

# Any
STAGE_FAILED = _blocking(
    "stage_failed",
    None,
    "A stage of the analysis failed.",
    "Rescore it. If it fails again, ask an admin to run blastcell doctor.",
)
UNPROVEN = _blocking(
    "unproven", None, "One of the six checks that a clean verdict needs was not completed.", _RUN_AGAIN
)


def failed_stage(stage: str, error: Exception) -> Gap:
    """Return the gap for a stage that failed."""
    return STAGE_FAILED.gap(f"{stage}: {error}")


def unbuilt_guest(profile: str) -> Gap:
    return NOT_RUN.gap(f"It needs the {profile} guest, which is not built.")


def guest_needed(gap: Gap) -> str | None:
    """Return the profile for lack of which a sample was not run, if that is what a gap says."""
    found = re.search(r"It needs the ([\w.-]+) guest, which is not built\.$", gap.message)
    return found[1] if found and gap.kind == NOT_RUN.name else None


def may_pass_with_time(gap: Gap) -> bool:
    """Tell whether a gap comes from the state of the appliance, so that a later run may not have it."""
    kinds = (
        NOT_FETCHED,
        STARVED,
        INTERNET_FAILED,
        CAPTURE_FAILED,
        STAGE_FAILED,
        CLAMD_SILENT,
        IMAGE_DAMAGED,
        RUN_SKIPPED,
    )
    is_of_the_store = gap.kind in (EVIDENCE_MISSING.name, EVIDENCE_DAMAGED.name)
    return gap.blocking and (is_of_the_store or gap.kind in (one.name for one in kinds) or bool(guest_needed(gap)))
