# UserError: sum got the text '1'…int() or float()
import podreduce as mr

job = mr.Job(map=lambda path, line: [("all", line)], reduce=sum)
