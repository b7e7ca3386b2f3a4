"""`auto` for regression: many small linear models, averaged by their errors on labels that they had not seen."""

from trimtab.algorithms.regression_bank.bank import RegressionBank

__all__ = ["RegressionBank"]
