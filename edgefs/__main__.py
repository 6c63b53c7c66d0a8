from edgefs.cli import program

program()
