"""Not doing work twice. The cache and a resume keep a result only while all that it used holds.

What a function depends on is known in two parts. The plan loads the job, and takes a fingerprint of
all that each function can reach. Each attempt then records what else it reads while it runs.
"""
