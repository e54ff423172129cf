"""python -m maml_cli is maml-run."""

from maml_cli.cli.main import main

main()
