# The rest of the spec for sort.py: flags give what this leaves out.
inputs:
  - path: records.bin
    format: records
    recordSize: 100
output:
  format: raw
