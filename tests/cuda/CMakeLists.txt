add_executable(cuda_guest guest.c)
target_link_libraries(cuda_guest PRIVATE cliffless_internal cliffless_static ${CMAKE_DL_LIBS})
cliffless_test(cuda_guest COMMAND cuda_guest LABELS gpu)

# Random problems seldom reach the large tiles or every load, so these try all candidates.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS problems.txt)
file(STRINGS problems.txt shapes)
foreach(type fp16 bf16 tf32 fp32)
    list(TRANSFORM shapes APPEND ,${type},nchw OUTPUT_VARIABLE first)
    list(TRANSFORM shapes APPEND ,${type},nhwc OUTPUT_VARIABLE last)
    cliffless_test(cuda_kernels_${type} LABELS gpu
                   COMMAND conformance --device cuda --configs 128 ${first} ${last})
endforeach()

cliffless_test(cuda_weights_in_columns LABELS gpu
               COMMAND conformance --device cuda --solver wgmma --with weights=2 --cases 2000)

cliffless_test(cuda_mma_splits LABELS gpu
               COMMAND conformance --device cuda --solver mma --with splits=2 --cases 2000)

# Compiling it is the test.
if(CLIFFLESS_WITH_CUDA)
    get_filename_component(toolkit ${CLIFFLESS_NVCC} REALPATH)
    find_path(CLIFFLESS_CUDA_INCLUDE cuda.h HINTS ${toolkit}/../../include)
    if(CLIFFLESS_CUDA_INCLUDE)
        add_library(cuda_declarations OBJECT declarations.c)
        target_include_directories(cuda_declarations SYSTEM PRIVATE ${CLIFFLESS_CUDA_INCLUDE})
        target_link_libraries(cuda_declarations PRIVATE cliffless_internal)
    endif()
endif()
