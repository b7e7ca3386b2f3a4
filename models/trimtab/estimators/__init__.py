"""Trimtab's models as estimators of other libraries: `trimtab.estimators.sklearn` and `trimtab.estimators.river`."""
