from wtrun.cli.main import main

main()
