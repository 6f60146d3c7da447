"""What a run costs. Its planner may have prices of its own."""

from dataclasses import dataclass

from graphwright import limits
from graphwright.errors import UsageError
from graphwright.models.budget import Budget, Hold, MoneyCap, Prices
from graphwright.state import Usage, add_usage

GivenPrices = Prices | tuple[float, float]


@dataclass(frozen=True)
class Tariff:
    prices: Prices
    planner_prices: Prices
    max_cost: float | None = None  # of one run

    def cost(self, usage: Usage, planners: Usage) -> float:
        """`planners` is the part of `usage` that the planner took."""
        return round(self.prices.of(add_usage(usage, planners, -1)) + self.planner_prices.of(planners), 8)


def tariff_of(
    prices: GivenPrices | None, planner_prices: GivenPrices | None, max_cost: float | None, *, has_planner: bool
) -> Tariff | None:
    if planner_prices is not None and not has_planner:
        raise UsageError("a planner's prices need a `planner` (--planner)")
    if prices is None:
        if max_cost is not None or planner_prices is not None:
            raise UsageError("a cap on the cost, or a planner's prices, need the model's `prices` (--prices IN OUT)")
        return None
    tariff = Tariff(_checked(prices), _checked(prices if planner_prices is None else planner_prices), max_cost)
    if max_cost is not None:
        MoneyCap(max_cost, tariff.prices)  # refuses a bad amount now, not in the first run
    return tariff


def account(tariff: Tariff | None, usage: Usage, planners: Usage, within: Hold, *, for_planner: bool) -> Budget:
    """What is left of one run's tokens and money."""
    cap = None
    if tariff and tariff.max_cost is not None:
        prices = tariff.planner_prices if for_planner else tariff.prices
        cap = MoneyCap(tariff.max_cost, prices, tariff.cost(usage, planners))
    return Budget(limits.RUN_TOKENS, usage, money_cap=cap, within=within)


def _checked(prices: GivenPrices) -> Prices:
    match prices:
        case Prices():
            return prices
        case [of_input, of_output]:
            return Prices(of_input, of_output)
    raise UsageError("prices must be Prices(input, output): what a million tokens of each cost")
