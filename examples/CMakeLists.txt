# Also a project of its own, which shows how to use an installed Cliffless.
cmake_minimum_required(VERSION 3.21)
project(cliffless_examples LANGUAGES C)

if(NOT TARGET cliffless::cliffless)
    find_package(cliffless 0.1 CONFIG REQUIRED)
endif()

add_executable(convolve convolve.c)
target_link_libraries(convolve PRIVATE cliffless::cliffless)
