from podreduce.cli import main

main()
