# Needs no test library, so that it also runs cross-compiled and on bare GPU machines.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(conformance ${sources})
target_link_libraries(conformance PRIVATE cliffless_internal cliffless_static m)

set(CLIFFLESS_CONFORMANCE_CASES 400 CACHE STRING "Random problems in each conformance run")
set(cases --cases ${CLIFFLESS_CONFORMANCE_CASES})

cliffless_test(conformance_cpu COMMAND conformance --device cpu ${cases} LABELS cpu)
cliffless_test(conformance_cuda COMMAND conformance --device cuda ${cases} LABELS gpu)
