"""Where a sample's time goes, by the service's own metrics."""

import statistics
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from tests.bench.measuring import show


class StageTimes:
    """The seconds that each of a series of samples spent in each stage. Only one may be under way at a time."""

    def __init__(self, service):
        self._service = service
        self._so_far = self._read_sums()
        self._samples = []

    def _read_sums(self):
        answer = self._service.api.get(f"{self._service.url}/metrics").raise_for_status()
        sums = Counter()
        for family in text_string_to_metric_families(answer.text):
            for series in family.samples:
                if series.name == "blastcell_stage_seconds_sum":
                    sums[series.labels["stage"]] = series.value
        return sums

    def end_sample(self):
        """Put the time since the last call down to one sample."""
        now = self._read_sums()
        self._samples.append(now - self._so_far)
        self._so_far = now

    def show(self):
        """Print a row for each stage that most samples went through."""
        for stage in sorted(set().union(*self._samples)):
            seconds = [sample[stage] for sample in self._samples]
            if statistics.median(seconds):
                show(f"  its stage {stage}", seconds)
