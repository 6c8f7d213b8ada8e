from fmltool.cli import run

run()
