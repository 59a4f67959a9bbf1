# An ordinary Ascend C project. docs/guides/cmake.md shows how to build it for the simulator.
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(examples LANGUAGES ASC CXX)

add_executable(add add.asc)
target_compile_options(add PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)
