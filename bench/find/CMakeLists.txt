foreach(name find_quality find_overhead)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE cliffless_internal cliffless_workload m)
endforeach()
