from arrow_rules import amounts

import podreduce as mr

job = mr.Job(map=mr.tables(amounts), reduce=sum)
