import asyncio

from benchmarks.flaky_server import measure
from graphwright.models import Patience


def test_every_run_completes_though_three_requests_in_ten_fail(ws):
    result = asyncio.run(measure(12, 4, ws, Patience(reply_seconds=0.5, silence_seconds=0.5, first_pause=0.001)))
    assert (result["complete"], result["calls_paid"]) == (12, 12)
    assert set(result["requests"]) == {"answered", "429", "500", "dropped", "stalled"}
