from arrow_rules import with_domain

import podreduce as mr

job = mr.Job(map=mr.tables(with_domain))
