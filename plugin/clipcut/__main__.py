from clipcut.cli.main import main

main()
