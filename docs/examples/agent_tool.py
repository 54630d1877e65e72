"""A tool for an AI agent: it runs the Python that the model wrote, and hands back the output only if it was clean."""

from blastcell.client import Session


class RefusedError(Exception):
    """The message is for the model: it says what the code did."""


def run_python(session: Session, code: str, timeout: float = 60) -> str:
    session.write("main.py", code)
    result = session.run("python3 main.py", timeout=timeout)
    # On the whole session: earlier code may have left something running.
    seen = session.findings()
    # A timeout stays among the session's gaps, but it holds back only the result that it cut short.
    doubts = [gap.message for gap in seen.gaps if gap.blocking and (gap.kind != "timeout" or result.timed_out)]
    if doubts or seen.verdict in ("suspicious", "malicious"):
        reasons = [finding.title for finding in seen.findings if finding.severity != "info"] + doubts
        raise RefusedError(f"The result is withheld, because the run was {seen.verdict}: {'; '.join(reasons)}")
    return result.stdout + result.stderr
