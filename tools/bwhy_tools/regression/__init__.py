"""Which jobs of a regression failed, in what ways, and whose fault each is."""
