"""Reports a mismatch by exit "status" or by "print". With "itself", compares the golden file with itself."""

import sys

import numpy as np

result_file = "golden.bin" if sys.argv[1] == "itself" else "output.bin"
is_equal = np.array_equal(np.fromfile(result_file, np.float32), np.fromfile("golden.bin", np.float32))
if sys.argv[1] == "status":
    sys.exit(not is_equal)
print("PASSED!" if is_equal else "FAILED!")
