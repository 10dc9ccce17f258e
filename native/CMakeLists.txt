# pip builds the Python modules from this. Plain CMake builds the native tests instead.
cmake_minimum_required(VERSION 3.21)
project(veilface LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(WARNINGS -Wall -Wextra -Wconversion -Wshadow -Werror)

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  add_subdirectory(../proto proto)
else()
  add_subdirectory(tests)
endif()
add_subdirectory(ascon)
add_subdirectory(matching)
add_subdirectory(newhope)
