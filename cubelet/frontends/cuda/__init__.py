"""The parts of `cubelet.cuda`. What runs in a kernel is plain Python over the kernel language."""
