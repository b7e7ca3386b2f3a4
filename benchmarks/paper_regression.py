"""SABLE against Table 2 of Bakirov et al., and with its defaults on plant data."""

from dataclasses import dataclass
from typing import Any

from benchmarks.common import as_table, data_set, print_table
from trimtab import Backtest, Table, backtest

TOLERANCE = 0.05


@dataclass(frozen=True)
class Setting:
    """A row of the paper's Tables 2 and 8."""

    data: str
    batch_size: int
    descriptor_memory: float
    forgetting: float
    kernel_width: float
    latent: int
    best: tuple[str, str]
    """The mechanisms that the paper names for BestAM and BestAM+RC."""
    published: tuple[float, float, float, float]
    """MAE of BestAM, BestAM+RC, XVSelect and XVSelect+RC."""

    def config(self, strategy: str, correction: int) -> dict[str, Any]:
        names = ("descriptor_memory", "forgetting", "kernel_width", "latent")
        params = {name: getattr(self, name) for name in names} | {"published_rules": True}
        return {"params": params, "batch_size": self.batch_size, "strategy": strategy, "correction": correction}


TABLE_2 = (
    Setting("catalyst", 50, 0, 0.5, 1, 12, ("SAM2", "SAM5"), (0.023, 0.028, 0.021, 0.023)),
    Setting("catalyst", 100, 0, 0.25, 1, 12, ("SAM2", "SAM4"), (0.031, 0.031, 0.030, 0.029)),
    Setting("catalyst", 200, 0, 0.5, 1, 12, ("SAM4", "SAM5"), (0.0495, 0.0519, 0.0492, 0.0495)),
    Setting("debutanizer", 50, 0.25, 0.5, 1, 6, ("SAM1", "SAM4"), (0.117, 0.121, 0.122, 0.122)),
    Setting("debutanizer", 100, 0.25, 0.25, 1, 6, ("SAM1", "SAM4"), (0.117, 0.116, 0.145, 0.112)),
    Setting("debutanizer", 200, 0, 0.5, 1, 6, ("SAM1", "SAM4"), (0.106, 0.105, 0.104, 0.108)),
    Setting("sulfur", 50, 0.25, 0.5, 1, 7, ("SAM1", "SAM3"), (0.030, 0.051, 0.060, 0.050)),
    Setting("sulfur", 100, 0, 0.5, 0.1, 7, ("SAM1", "SAM2"), (0.031, 0.058, 0.060, 0.054)),
    Setting("sulfur", 200, 0, 0.5, 0.1, 7, ("SAM1", "SAM1"), (0.033, 0.039, 0.049, 0.040)),
)
PLANTS = (
    ("gas_turbine_nox", 6000),
    ("gas_turbine_co", 6000),
    ("catalyst", None),
    ("debutanizer", None),
    ("sulfur", None),
    ("tennessee_eastman", None),
    ("kamyr_digester", None),
)


def table_of(name: str, rows: int | None = None) -> Table:
    return as_table(*data_set(name, rows))


def sable(table: Table, **config: Any) -> Backtest:
    return backtest(
        {"task": "regression", "algorithm": "sable", **config}, table, label_batch=config.get("batch_size", 50)
    )


def published_cells() -> None:
    rows, misses = [], []
    columns = ("BestAM", "BestAM+RC", "XVSelect", "XVSelect+RC")
    for setting in TABLE_2:
        table, row = table_of(f"regression/{setting.data}"), [f"{setting.data}, {setting.batch_size}"]
        for correction, strategy in ((0, "best-mechanism"), (1, "best-mechanism"), (0, "xvselect"), (1, "xvselect")):
            result = sable(table, **setting.config(strategy, correction))
            published = setting.published[len(row) - 1]
            cell = f"{result.loss:.4f} ({published}, {result.loss / published - 1:+.1%})"
            if strategy != "xvselect":
                cell += f" {result.config.strategy}"
                if result.config.strategy != (named := setting.best[correction]):
                    cell += f"; the paper's {named}: {sable(table, **setting.config(named, correction)).loss:.4f}"
            if abs(result.loss / published - 1) > TOLERANCE:
                misses.append(f"{row[0]}, {columns[len(row) - 1]}")
            row.append(cell)
        rows.append(row)
    print_table(
        "Table 2: SABLE's MAE with `published_rules` (published, difference)", ["Data, batch size", *columns], rows
    )
    cells = len(TABLE_2) * len(columns)
    print(f"\nWithin {TOLERANCE:.0%}: {cells - len(misses)} of {cells} cells. Outside: {'; '.join(misses) or 'none'}.")


def defaults() -> None:
    rows = []
    for name, count in PLANTS:
        table = table_of(f"regression/{name}", count)
        summary = sable(table).summary()
        frozen = sable(table, strategy="SAM0", correction=0).loss
        figures = (summary["mae"], frozen, summary["baselines"]["last_label"], summary["baselines"]["running_mean"])
        rows.append([name, f"{len(table):,}", *(f"{figure:.3g}" for figure in figures)])
    header = ["Data", "Rows", "SABLE", "Never adapted", "Last label", "Running mean"]
    print_table("SABLE's MAE with its defaults", header, rows)


def main() -> None:
    published_cells()
    defaults()
