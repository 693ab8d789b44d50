"""The program that each party of a rehearsal runs."""

from packfed.runs.processes import serve

if __name__ == "__main__":
    serve()
