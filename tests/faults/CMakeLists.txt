# The library's allocator is wrapped at link time, so that each allocation can be made to fail.
find_package(cmocka CONFIG QUIET)
if(NOT cmocka_FOUND OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_executable(test_allocation test_allocation.c)
target_include_directories(test_allocation PRIVATE ../unit)
target_link_libraries(test_allocation PRIVATE cliffless_internal cliffless_static cmocka m)
target_link_options(test_allocation PRIVATE LINKER:--wrap=posix_memalign)
cliffless_test(test_allocation COMMAND test_allocation LABELS unit)
