"""The C++ headers that user code includes: hand-written ones in include/, and the generator of the others."""
