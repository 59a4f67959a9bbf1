"""The parsing of addr2line's output."""

from ascendsim.loader.symbolizer import parse_addr2line_output

OUTPUT = """0x0000000000001010
/usr/include/vector:12
/project/src/../kernel.h:7 (discriminator 2)
/project/main.cpp:30
0x0000000000002000
/project/main.cpp:?
/project/main.cpp:0
"""


def test_hidden_files_and_unknown_lines_are_omitted():
    assert parse_addr2line_output(OUTPUT, ("/usr/include/",)) == {
        0x1010: [("/project/kernel.h", 7), ("/project/main.cpp", 30)],
        0x2000: [],
    }
