from fmltool.cli import main

main()
