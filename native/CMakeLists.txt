cmake_minimum_required(VERSION 3.21)
project(veilface LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(WARNINGS -Wall -Wextra -Wconversion -Wshadow -Werror)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

add_library(matching STATIC matching/kernel.cpp)
target_compile_options(matching PRIVATE ${WARNINGS})

nanobind_add_module(_matching NB_SUPPRESS_WARNINGS matching/module.cpp)
target_compile_options(_matching PRIVATE ${WARNINGS})
target_link_libraries(_matching PRIVATE matching)
install(TARGETS _matching LIBRARY DESTINATION veilface)

add_subdirectory(../proto proto)
