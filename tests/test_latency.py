import math
import random

import pytest

from rdmatop.model.latency import Latencies


@pytest.mark.parametrize(("count", "tolerance"), [(1, 0), (1000, 0), (50_000, 0.004)])
def test_percentiles_by_nearest_rank(count, tolerance):
    chance, latencies = random.Random(count), Latencies()
    values = sorted(int(chance.lognormvariate(11, 3)) * (n % 10 != 9) for n in range(count))
    for value in chance.sample(values, count):
        latencies.add(value)
    for percent in (1, 12, 50, 90, 99):
        expected = values[math.ceil(count * percent / 100) - 1]
        assert abs(latencies.percentile(percent) - expected) <= tolerance * expected
    assert (latencies.percentile(100), latencies.total) == (values[-1], sum(values))


@pytest.mark.parametrize("count", [10, 5000])
def test_spread_accounts_for_every_value(count):
    latencies = Latencies()
    for _ in range(count):
        for value in (2_000_000, 0, 70, 70):
            latencies.add(value)
    assert latencies.spread() == [(0, count), (70, 2 * count), (2_000_000, count)]
