"""The entry point of `python -m isa_sim`."""

from isa_sim.cli.main import main

if __name__ == "__main__":
    main()
