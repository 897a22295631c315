add_executable(bench_gemm bench_gemm.c peers.c ${PROJECT_SOURCE_DIR}/src/base/clock.c)
target_link_libraries(bench_gemm PRIVATE cliffless_internal cliffless_cblas m ${CMAKE_DL_LIBS})
# So that MKL finds the processor checks in peers.c.
set_target_properties(bench_gemm PROPERTIES ENABLE_EXPORTS ON)
