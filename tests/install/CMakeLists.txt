if(NOT CLIFFLESS_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    cliffless_test(install LABELS install COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh
                   ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
endif()
