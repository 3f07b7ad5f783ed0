"""What the front ends that run a C++ compiler share: the process, the entry and the line table."""
