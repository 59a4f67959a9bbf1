"""The CMake evaluator, compared with `cmake -P`."""

import shutil
import subprocess

import pytest

from ascendsim.projects.cmake.evaluator import Evaluator
from ascendsim.projects.cmake.variables import Variables
from ascendsim.support.errors import InputError

SETUP = """
set(ON_VALUE yes)
set(OFF_VALUE x-NOTFOUND)
set(EMPTY "")
set(UNITS ascend910b ascend950)
set(INDIRECT OFF_VALUE)
set(UNIT ascend910b)
"""
CONDITIONS = """ON_VALUE | OFF_VALUE | EMPTY
MISSING | ${MISSING} | ${INDIRECT} | INDIRECT | "ON_VALUE" | "on" | 2 | 0.0
NOT MISSING | NOT ${MISSING} | NOT (ON_VALUE AND OFF_VALUE) | ON_VALUE OR OFF_VALUE AND OFF_VALUE | NOT 0 AND NOT 1
(ON_VALUE OR MISSING) AND NOT (EMPTY) | DEFINED EMPTY | DEFINED MISSING | DEFINED ENV{PATH} | DEFINED ENV{NO_SUCH}
UNIT STREQUAL "ascend910b" | "UNIT" STREQUAL "ascend910b" | "${UNIT}x" STREQUAL "x" | MISSING STREQUAL ""
NOT UNIT STREQUAL ascend950 | UNIT IN_LIST UNITS | "ascend910" IN_LIST UNITS | "a" IN_LIST MISSING | a STRLESS b
UNITS MATCHES "9(5)0$" | UNIT MATCHES "^950" | 10 GREATER 9 | 1 EQUAL 1.0 | a LESS 1 | 2 LESS_EQUAL 2
8.10 VERSION_GREATER 8.9.1 | 8.0 VERSION_EQUAL 8 | EXISTS ${CMAKE_CURRENT_LIST_DIR}/lib/a.cpp | EXISTS ""
IS_ABSOLUTE a | IS_DIRECTORY ${CMAKE_CURRENT_LIST_FILE}"""
SCRIPTS = {
    "conditions": "".join(
        f'if({condition})\nmessage("{index} true")\nelse()\nmessage("{index} false")\nendif()\n'
        for index, condition in enumerate(CONDITIONS.replace("\n", " | ").split(" | "))
    ),
    "arguments": r"""
        message(a b;c "d;e" [=[${UNIT}]]]=] -DX="y z" a\ b "\${UNIT} \"q\"" #[[ comment
        ]] (nested) # comment
        )
        MESSAGE ("${${INDIRECT}} ${UNITS} ${MISSING}. line \
continued")""",
    "branches": "if(0)\nmessage(a)\nelseif(1)\nif(0)\nelse()\nmessage(b)\nendif()\nelseif(1)\nmessage(c)\nendif()",
    "options": """
        option(FIRST "help") option(SECOND "help" ON) option(UNIT "help" OFF)
        set(CACHED 1 CACHE STRING "") set(CACHED 2 CACHE STRING "") set(FORCED 1 CACHE STRING "")
        set(FORCED 2 CACHE STRING "" FORCE) set(SECOND shadow) message(${SECOND}) unset(SECOND)
        message("${FIRST} ${SECOND} ${UNIT} ${CACHED} ${FORCED}")""",
    "loops": """
        foreach(i RANGE 1 7 2) if(i EQUAL 3) continue() elseif(i EQUAL 7) break() endif() message(${i}) endforeach()
        foreach(UNIT IN LISTS UNITS EMPTY ITEMS last) foreach(j RANGE 1) message(${UNIT}${j}) endforeach() endforeach()
        set(n 0) while(n LESS 2) math(EXPR n "${n} + 1") message(${n}${UNIT}) endwhile()""",
    "functions": """
        function(Collect output first) set(local 1) set(${output} "${first}:${ARGN}:${ARGC}" PARENT_SCOPE)
        return() message(unreachable) endfunction()
        collect(result a b c) message("${result} ${local}.")
        macro(leave value) set(seen ${value} ${ARGN}) if(value) message(variable) endif() return() endmacro()
        function(outer) leave(1 2) message(unreachable) endfunction() outer() message("${seen}.")
        function(parse) cmake_parse_arguments(P "FLAG;OTHER" "ONE" "MANY;NONE" ${ARGN})
        message("${P_FLAG} ${P_OTHER} ${P_ONE} ${P_MANY} ${P_NONE} ${P_UNPARSED_ARGUMENTS}") endfunction()
        parse(x ONE a b MANY c d FLAG) function(unused) message(unreachable) endfunction()""",
    "lists": """
        list(APPEND L c a b a) list(PREPEND L z) list(REMOVE_DUPLICATES L) list(INSERT L 1 y) message("${L}")
        list(REMOVE_ITEM L c) list(SORT L) list(FILTER L EXCLUDE REGEX "^y") list(LENGTH L n) list(GET L -1 last)
        list(FIND L b index) list(TRANSFORM L PREPEND -D) list(JOIN L + text)
        message("${n} ${last} ${index} ${text}")""",
    "strings": r"""
        string(TOUPPER ${UNIT} a) string(REPLACE "9" ";" b ${UNIT}) string(APPEND b x y) string(FIND ${UNIT} 910 c)
        string(REGEX REPLACE "([a-z]+)([0-9]+)" "\\2_\\1" d ${UNIT}) string(REGEX MATCH "[0-9]+(.)" e ${UNIT})
        set(f "-g -O0") separate_arguments(f) message("${a} ${b} ${c} ${d} ${e} ${CMAKE_MATCH_1} ${f}")""",
    "files": """
        include(lib/flags.cmake) include(lib/flags.cmake) message("${FLAGS} ${CMAKE_CURRENT_LIST_DIR}")
        file(GLOB a RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *) file(GLOB_RECURSE b *.cpp) message("${a} ${b}")
        foreach(part DIRECTORY NAME NAME_WE EXT ABSOLUTE) get_filename_component(c lib/../x/a.tar.gz ${part})
        message(${c}) endforeach()""",
}


def evaluate_script(directory, text):
    (directory / "CMakeLists.txt").write_text(text)
    evaluator = Evaluator(Variables())
    evaluator.run_directory(directory)
    return [call for call in evaluator.calls if call.name == "message"]


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
@pytest.mark.parametrize("name", SCRIPTS)
def test_messages_equal_those_of_cmake(tmp_path, name):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.cpp").touch()
    (tmp_path / "lib/flags.cmake").write_text("include_guard()\nlist(APPEND FLAGS -I${CMAKE_CURRENT_LIST_DIR})\n")
    script = SCRIPTS[name] if name in ("conditions", "arguments") else SCRIPTS[name].replace(") ", ")\n")
    calls = evaluate_script(tmp_path, f"cmake_minimum_required(VERSION 3.21)\n{SETUP}{script}\n")
    command = ["cmake", "-Wno-dev", "-P", tmp_path / "CMakeLists.txt"]
    oracle = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert oracle.returncode == 0, oracle.stderr
    assert ["".join(call.arguments) for call in calls] == oracle.stderr.splitlines()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("if(TARGET t) message(a) else() message(b) endif() message(c)", {"a": True, "b": True, "c": False}),
        ("if(TARGET t AND 0) message(a) elseif(TARGET t OR 1) message(b) endif()", {"b": False}),
        ("execute_process(COMMAND x OUTPUT_VARIABLE v) if(v) message(a) endif()", {"a": True}),
        ("if(TARGET t) set(v ON) else() set(v OFF) endif() if(v) message(a) endif()", {"a": True}),
        ("if(TARGET t) set(v ON) else() set(v ON) endif() if(v) message(a) endif()", {"a": False}),
        ("if(TARGET t) if(TARGET u) return() endif() endif() message(a)", {"a": True}),
        ("function(f) if(TARGET t) return() endif() message(a) endfunction() f() message(b)", {"a": True, "b": False}),
        ("foreach(i 1) if(TARGET t) break() endif() message(a) endforeach() message(b)", {"a": True, "b": False}),
        (
            "function(f) if(TARGET t) set(v 1 PARENT_SCOPE) endif() endfunction() f() if(v) message(a) endif()",
            {"a": True},
        ),
    ],
)
def test_calls_name_the_undecidable_condition_that_guards_them(tmp_path, script, expected):
    calls = evaluate_script(tmp_path, script.replace(") ", ")\n"))
    assert {call.arguments[0]: bool(call.undecided_condition) for call in calls} == expected


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("\nset(a", r"CMakeLists.txt:2: expected '\)'"),
        ("if(a)\n", "CMakeLists.txt:1: the if.. block is not closed"),
        ("endforeach()", "no matching opening command"),
        ('set(a "b)', "expected a CMake command"),
        ("include(CMakeLists.txt)", "must nest at most"),
        ("while(1)\nendwhile()", "must end within"),
    ],
)
def test_invalid_file_is_rejected_with_its_line(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        evaluate_script(tmp_path, text)
