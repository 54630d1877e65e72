"""With two workers, each in a network namespace of its own, a submission ends exactly once whatever is killed."""

import contextlib
import signal
from collections import Counter

import pytest

from tests.appliance import ONLY_READING, descendants, wait_until
from tests.cluster.hosts import WorkerHost, cable, inside, namespace, wait_until_up, workers_of
from tests.service.test_service_faults import done, kill, kill_everything
from tests.serving import Service

pytestmark = [pytest.mark.guest, pytest.mark.full]
SAMPLES = 200


@contextlib.contextmanager
def three_hosts(appliance):
    appliance.configure(f'{ONLY_READING}[workers]\nlisten = "0.0.0.0:8091"\n')
    with contextlib.ExitStack() as opened:
        main = opened.enter_context(namespace())
        others = [opened.enter_context(namespace()) for _ in range(2)]
        opened.enter_context(inside(main))
        service = opened.enter_context(Service(appliance, slots=1))
        workers = [
            opened.enter_context(WorkerHost(service, name, address=cable(main, other, number), namespace=other))
            for number, (name, other) in enumerate(zip(("one", "two"), others, strict=True))
        ]
        wait_until_up(service, "one", "two")
        yield service, workers


def wait_until_busy(service, count):
    """Until so many are done, and both workers have a job that a kill would hit."""
    wait_until(lambda: done(service) >= count, 600, 0.2)
    wait_until(lambda: [one["running"] > 0 for one in workers_of(service).values()] == [True, True], 120)
    assert done(service) < SAMPLES


def test_200_samples_give_200_reports_while_each_host_is_killed(appliance):
    with three_hosts(appliance) as (service, (one, _)):
        numbers = [service.submit(f"echo {n}") for n in range(SAMPLES)]

        wait_until_busy(service, 30)
        kill([one.process.pid, *descendants(one.process.pid)])
        one.stop(signal.SIGKILL)
        wait_until(lambda: not workers_of(service)["one"]["up"], 60, 0.2)
        assert "The worker one has stopped answering." in service.api.get("/status").json()["warnings"]
        one.start("serve")

        wait_until_busy(service, 90)
        kill(service.pids("redis-server"))
        wait_until(lambda: '"role": "broker"' in service.output.read_text())

        wait_until_busy(service, 130)
        kill_everything(service)
        service.start()

        reports = [service.report(number) for number in numbers]
        log = service.output.read_text()
    assert [report["run"]["stdout"] for report in reports] == [f"{n}\n" for n in range(SAMPLES)]
    assert {report["verdict"] for report in reports} == {"clean"}
    assert appliance.query("SELECT count(*), count(DISTINCT analysis) FROM revisions") == [(SAMPLES, SAMPLES)]
    assert "It stopped answering" in log
    assert "The broker" in log
    assert appliance.query("SELECT max(attempts) FROM analyses") == [(2,)]
    ran_on = Counter(report["run"]["worker"] for report in reports)
    print(f"\nWhere they ran: {ran_on}")
    assert {report["run"]["worker"] for report in reports[-30:]} == {"one", "two", None}
