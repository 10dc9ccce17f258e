from veilface_tools.cli import main

main()
