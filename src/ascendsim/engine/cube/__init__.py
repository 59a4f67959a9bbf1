"""The instructions of the cube core: LoadData, Mmad and Fixpipe."""
