from streamsift.cli.main import main

main()
