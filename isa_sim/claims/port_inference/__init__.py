"""Inference of the ports, and of the parts of ports, that the entry's signature or the claim determines."""
