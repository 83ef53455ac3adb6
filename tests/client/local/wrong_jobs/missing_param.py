# UserError: --param pattern=VALUE
import podreduce as mr

job = mr.Job(map=lambda path, line: [(line, mr.params["pattern"])])
