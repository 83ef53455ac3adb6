from sort import split

import podreduce as mr

job = mr.Job(map=split, partition_by=str)
