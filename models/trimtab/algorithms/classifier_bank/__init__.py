"""`auto` for classification: forests, discriminants and neighbours, averaged by their recent Brier scores."""

from trimtab.algorithms.classifier_bank.bank import ClassifierBank

__all__ = ["ClassifierBank"]
