"""Back ends that evaluate the IR. They are independent of instructions and claims."""
