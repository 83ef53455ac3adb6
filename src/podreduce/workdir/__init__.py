"""The documents and files that a job keeps in its working folder, and their formats.

The plan and the seals write a manifest for each stage (`manifest.py`). Its tasks store their
datasets and then a receipt (`receipts.py`). A seal lists the files of the receipts that it picks
(`results.py`). `layout.py` says where each of these is.
"""
