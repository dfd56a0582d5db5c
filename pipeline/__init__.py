"""What the user touches: the command line, the Luigi tasks and the output folder."""
