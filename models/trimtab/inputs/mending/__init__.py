"""The compiled pass over the rows that finds faulty readings and puts better ones in their place."""
