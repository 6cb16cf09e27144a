from augworth.cli.main import main

main()
