from mnlfa.cli import main

main()
