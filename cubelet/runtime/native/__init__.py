"""The runtime's native code: the launcher, the thread pool and the allocator.

It is written in the small part of Python that `language` describes, and is never run by Python:
`translate` turns it into LLVM IR, once for each installation.
"""
