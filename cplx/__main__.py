from cplx.cli.main import main

main()
