from globalfit.cli import main

main()
