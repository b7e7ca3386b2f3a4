"""The first member: many small linear models, averaged by their errors on labels that they had not seen."""
