# Each test_*.c is a cmocka program that may reach inside the library.
find_package(cmocka CONFIG QUIET)
if(NOT cmocka_FOUND OR CMAKE_CROSSCOMPILING)
    message(STATUS "Cliffless: cmocka was not found, so the unit tests are left out")
    return()
endif()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE cliffless_internal cliffless_static cmocka m)
    cliffless_test(${name} COMMAND ${name} LABELS unit)
endforeach()
