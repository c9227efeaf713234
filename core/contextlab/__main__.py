from contextlab.cli.main import main

main()
