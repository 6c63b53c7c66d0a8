"""`edgefs bench`: compiling ahead of time, and measuring this machine."""
