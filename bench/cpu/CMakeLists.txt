# Cliffless beside oneDNN, which is found through CMAKE_PREFIX_PATH.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.h)
find_library(ONEDNN_LIBRARY dnnl)
if(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY OR CMAKE_CROSSCOMPILING)
    message(STATUS "Cliffless: oneDNN was not found, so bench_cpu is left out")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(bench_cpu ${sources})
target_include_directories(bench_cpu SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(bench_cpu PRIVATE cliffless_internal cliffless_workload ${ONEDNN_LIBRARY} m)
