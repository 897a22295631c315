# One set of properties, driven by seeded mutations in the test suite and by libFuzzer on request:
#   CC=clang CFLAGS=-fsanitize=fuzzer-no-link cmake -B build-fuzz -DCLIFFLESS_SANITIZE=address,undefined
#   cmake --build build-fuzz --target fuzz_library && build-fuzz/tests/fuzz/fuzz_library
add_library(library_properties OBJECT library_properties.c)
target_include_directories(library_properties PRIVATE ../unit)
target_link_libraries(library_properties PUBLIC cliffless_internal cliffless_static)

add_executable(mutate_library mutate_library.c)
target_link_libraries(mutate_library PRIVATE library_properties)
cliffless_test(mutate_library COMMAND mutate_library LABELS unit)

if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    add_executable(fuzz_library EXCLUDE_FROM_ALL)
    target_link_libraries(fuzz_library PRIVATE library_properties)
    target_link_options(fuzz_library PRIVATE -fsanitize=fuzzer)
endif()
