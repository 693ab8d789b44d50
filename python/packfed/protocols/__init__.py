"""What the parties say to each other: one module per protocol, one function per role."""
