cmake_minimum_required(VERSION 3.13)
project(shelf C CXX)

add_library(shelf SHARED lib/shelf.c lib/share.c)
target_include_directories(shelf PUBLIC lib)
target_link_options(shelf PRIVATE -Wl,--no-undefined)
set_target_properties(shelf PROPERTIES VERSION 1.2 SOVERSION 1)

add_executable(tool tool.cc)
target_link_libraries(tool shelf)
