"""Converting between Python values and Arrow arrays.

pyarrow is slow to import, so each function imports it when it is called.
"""
