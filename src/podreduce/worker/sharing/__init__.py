"""Backups that take some of a slow task's calls, so that no slot stands idle.

The task's own attempt, its owner, goes through its records from the first. While it has much left,
it offers to share them, and the master starts backups in the idle slots. Each backup claims blocks
of records from the end, makes their calls and writes only a journal. When the owner arrives there,
it replays those calls, and it alone writes the task's result.

So a backup can only save time. If it is lost, slow or meets a bad record, the owner makes those
calls itself. `claims.py` has how the attempts agree, `owner.py` and `backup.py` the two sides.
"""
