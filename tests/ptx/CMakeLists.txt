# The fallback to plain PTX, on a driver that takes nothing else.
if(NOT WIN32)
    find_package(cmocka CONFIG QUIET)
endif()
if(NOT CLIFFLESS_WITH_CUDA OR NOT TARGET cliffless_cudnn OR NOT (WIN32 OR cmocka_FOUND))
    return()
endif()

# Where both files define a function, the first one's is taken.
add_library(translation_layer SHARED translation_layer.c unsupported.c)
target_link_libraries(translation_layer PRIVATE cliffless_internal)
target_link_options(translation_layer PRIVATE LINKER:--allow-multiple-definition)
target_compile_options(translation_layer PRIVATE -Wno-missing-prototypes)
set_target_properties(translation_layer PROPERTIES C_VISIBILITY_PRESET default)
if(WIN32)
    set_target_properties(translation_layer PROPERTIES OUTPUT_NAME nvcuda
                          RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
else()
    set_target_properties(translation_layer PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
endif()

add_executable(test_plain_ptx test_plain_ptx.c)
target_include_directories(test_plain_ptx PRIVATE ../unit ../cudnn)
target_link_libraries(test_plain_ptx PRIVATE translation_layer cliffless cliffless_cudnn m
                      $<$<NOT:$<PLATFORM_ID:Windows>>:cmocka>)
cliffless_test(test_plain_ptx COMMAND test_plain_ptx LABELS unit
               ENVIRONMENT WINEPATH=${CMAKE_CURRENT_BINARY_DIR})
