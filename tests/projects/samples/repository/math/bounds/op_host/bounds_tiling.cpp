long GetMaxBlockLength() { return 4096; }
