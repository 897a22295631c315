# The header, both libraries, a CMake package and a pkg-config file. All are relocatable.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cliffless)
install(FILES include/cliffless.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS cliffless cliffless_static EXPORT cliffless-targets)
install(EXPORT cliffless-targets NAMESPACE cliffless:: DESTINATION ${package_folder})
write_basic_package_version_file(cliffless-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/cliffless-config.cmake ${PROJECT_BINARY_DIR}/cliffless-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cliffless.pc.in cliffless.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cliffless.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
