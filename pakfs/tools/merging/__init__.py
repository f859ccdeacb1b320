"""`pakfs merge`: make one mod of several."""
