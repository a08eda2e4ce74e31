from stocktake.cli.main import main

main()
