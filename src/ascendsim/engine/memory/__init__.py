"""Checked access to local and global memory, the data cache, and the buffer allocator."""
